//! What instructions do outside their QPU: memory, the VPM, DMA, the mutex and the semaphores.

use super::Core;
use crate::emu::machine::dma::Direction;
use crate::emu::machine::fifo::Fifo;
use crate::emu::machine::op::{Op, Source, Target};
use crate::emu::machine::{Event, Lock};
use crate::emu::math::Vector;
use crate::emu::memory::PHYSICAL;
use crate::emu::monitor::stale::Path;
use crate::emu::{Concern, Problem, Wait};
use crate::isa::setup::Setup;
use crate::isa::{File, Instruction, Semaphore};

impl Core<'_> {
    /// What `op` must wait for, if anything.
    #[inline]
    pub(super) fn obstacle(&self, op: &Op) -> Option<Wait> {
        let qpu = &*self.qpu;
        let in_flight = |tmu: u8| qpu.lookups[usize::from(tmu)].len();
        if let Some(tmu) = op.loads_tmu()
            && in_flight(tmu) == 0
        {
            return Some(Wait::LookupResult { tmu });
        }
        for target in op.targets() {
            if let Target::Lookup(tmu) = target
                && in_flight(tmu) == Fifo::DEPTH
            {
                return Some(Wait::LookupRoom { tmu });
            }
        }
        if op.sources.contains(&Source::Vpm) && qpu.vpm.reads_left == 0 {
            return Some(Wait::VpmRead);
        }
        let lock = match op.instruction {
            Instruction::Load(load) => match load.semaphore()? {
                Semaphore { number, acquire } if acquire => Wait::SemaphoreEmpty { number },
                Semaphore { number, .. } => Wait::SemaphoreFull { number },
            },
            _ if op.sources.contains(&Source::Mutex) => Wait::Mutex {
                holder: self.shared.mutex_holder,
            },
            _ => return None,
        };
        self.shared.blocks(lock).then_some(lock)
    }

    pub fn warn(&mut self, concern: Concern) {
        self.monitor.warn(self.qpu, concern);
    }

    /// A word as the uniform and TMU caches deliver it.
    #[inline(always)]
    fn cached_word(&mut self, address: u32) -> Option<u32> {
        self.cached(Path::Data, address & !3)
            .map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub(super) fn cached<const N: usize>(&mut self, path: Path, address: u32) -> Option<[u8; N]> {
        match &mut self.monitor.stale {
            None => self.memory.get(address),
            Some(stale) => stale.read(self.memory, self.qpu.number, path, address),
        }
    }

    #[inline(always)]
    pub fn next_uniform(&mut self) -> u32 {
        let address = self.qpu.uniform_address;
        self.qpu.uniform_address = address.wrapping_add(4);
        self.tell(Event::Uniform(address));
        self.cached_word(address).unwrap_or_else(|| {
            self.warn(Concern::StrayUniform { address });
            0
        })
    }

    pub(super) fn look_up(&mut self, tmu: u8, addresses: &Vector) {
        let mut stray = None;
        let words = Vector::from_fn(|lane| {
            let word = self.cached_word(addresses.0[lane]);
            if word.is_none() {
                stray.get_or_insert(addresses.0[lane]);
            }
            word.unwrap_or(0)
        });
        self.qpu.lookups[usize::from(tmu)].push(&words);
        self.tell(Event::Lookup { tmu, addresses });
        if let Some(address) = stray {
            self.warn(Concern::StrayLookup { address });
        }
    }

    /// A word of a texture.
    pub fn texture_word(&mut self, address: u32) -> u32 {
        self.cached_word(address).unwrap_or_else(|| {
            self.warn(Concern::StrayLookup { address });
            0
        })
    }

    pub(super) fn read_vpm(&mut self, latch: u8) {
        let access = self.qpu.vpm.next_read();
        self.tell(Event::VpmRead(&access));
        *self.qpu.reg_mut(latch) = self.shared.vpm.read(&access);
    }

    pub(super) fn write_vpm(&mut self, value: &Vector) {
        let access = self.qpu.vpm.next_write();
        self.tell(Event::VpmWrite(&access));
        self.shared.vpm.write(&access, value);
    }

    pub(super) fn set_up(&mut self, file: File, word: u32) -> Result<(), Problem> {
        let qpu = &mut *self.qpu;
        match Setup::decode(file, word).ok_or(Problem::ReservedSetup { word })? {
            Setup::VpmRead { count, .. } => {
                if !qpu.vpm.set_up_read(word, count) {
                    self.warn(Concern::IgnoredReadSetup);
                }
                self.tell(Event::VpmReadSetup);
            }
            Setup::VpmWrite(_) => qpu.vpm.write = word,
            Setup::DmaLoad(_) => qpu.dma.load = word,
            Setup::DmaLoadPitch(_) => qpu.dma.load_pitch = word,
            Setup::DmaStore(_) => qpu.dma.store = word,
            Setup::DmaStoreStride { .. } => qpu.dma.store_stride = word,
        }
        Ok(())
    }

    pub(super) fn start_dma(&mut self, direction: Direction, address: u32) -> Result<(), Problem> {
        let transfer = self.qpu.dma.transfer(direction, address);
        let transfer = transfer.ok_or(Problem::Undefined("a DMA with no setup"))?;
        let stray = transfer.first_stray(self.memory);
        if transfer.wraps() {
            self.warn(Concern::DmaWraps);
        }
        match (direction, stray) {
            (Direction::Store, Some(address)) => {
                return Err(Problem::StrayStore {
                    start: transfer.address,
                    address,
                });
            }
            (Direction::Store, None) => {
                if self.qpu.dma.stride().1 && transfer.depends_on_block_mode() {
                    self.warn(Concern::BlockMode);
                }
                transfer.store(&self.shared.vpm, self.memory);
                let start = transfer.address & PHYSICAL;
                self.shared.last_store = start..start + transfer.span() as u32;
            }
            (Direction::Load, _) => {
                if let Some(address) = stray {
                    self.warn(Concern::StrayLoad { address });
                }
                transfer.load(self.memory, &mut self.shared.vpm);
            }
        }
        self.tell(Event::Dma(&transfer));
        Ok(())
    }

    pub(super) fn acquire_mutex(&mut self) {
        self.shared.mutex_holder = self.qpu.number;
        self.tell(Event::Acquire(Lock::Mutex));
    }

    pub(super) fn release_mutex(&mut self) {
        self.shared.mutex_holder = crate::emu::machine::NOBODY;
        self.tell(Event::Release(Lock::Mutex));
    }

    pub(super) fn count(&mut self, Semaphore { number, acquire }: Semaphore) {
        let count = &mut self.shared.semaphores[usize::from(number)];
        if acquire {
            *count -= 1;
            self.tell(Event::Acquire(Lock::Semaphore(number)));
        } else {
            *count += 1;
            self.tell(Event::Release(Lock::Semaphore(number)));
        }
    }
}
