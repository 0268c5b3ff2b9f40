//! The firmware's side of the mailbox.

use std::collections::HashMap;
use std::time::Duration;

use super::EmulatedBoard;
use crate::board::Error;
use crate::board::mailbox::{ANSWERED, IN_USE, MALFORMED, TIMED_OUT, tag};
use crate::emu::memory::{BASE, PHYSICAL};
use crate::emu::{Buffer, Fault, Progress, QPUS};

/// The most instructions that one QPU of the fastest Pi runs in a millisecond.
const INSTRUCTIONS_PER_MS: u64 = 75_000;
const INSTRUCTIONS_PER_LOOK: u64 = 1 << 23;
const FAILED: u32 = u32::MAX;
const EXECUTE_VPU_CODE: u32 = 0x30010;

/// The GPU's share of memory with which a Pi starts its cut-down firmware.
const CUT_DOWN_MEMORY: u32 = 16 << 20;

/// The ways in which real firmware is reported to answer [`tag::ENABLE_QPU`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Firmware {
    /// Always 0, which GPU_FFT needs when it prepares two transforms.
    #[default]
    Standard,
    /// [`IN_USE`] for every call but the first enable and the last disable, as VC4CL has seen.
    ReportsSharing,
    /// No answer: with `gpu_mem=16` the firmware has no 3D support.
    CutDown,
}

#[derive(Debug, Default)]
pub(crate) struct FirmwareState {
    pub kind: Firmware,
    /// Each handle's memory, and the cache alias that it was asked for in.
    blocks: HashMap<u32, (Buffer, u32)>,
    handles_given: u32,
    /// Enables that no disable has yet undone.
    users: u32,
    /// How long Linux waits for an answer, in milliseconds.
    pub call_limit: Option<u32>,
    /// Whether the last message took longer than that.
    pub was_abandoned: bool,
}

impl EmulatedBoard {
    /// Answers every tag that it knows. On an error the message is complete all the same, with
    /// what a Pi would have said.
    pub(crate) fn answer(&mut self, message: &mut [u32]) -> Result<(), Error> {
        let [size, status, tags @ ..] = message else {
            return Err(Error::Refused { tag: 0 });
        };
        *status = MALFORMED;
        self.firmware.was_abandoned = false;
        let Some(mut tags) = tags.get_mut(..(*size as usize / 4).wrapping_sub(2)) else {
            return Ok(());
        };
        let mut outcome = Ok(());
        while tags.first().is_some_and(|&id| id != 0) {
            let [id, room, length, rest @ ..] = tags else {
                return outcome;
            };
            let Some((values, rest)) = rest.split_at_mut_checked(room.div_ceil(4) as usize) else {
                return outcome;
            };
            let arguments = std::array::from_fn(|i| values.get(i).copied().unwrap_or(0));
            let reply = self.reply(*id, arguments).unwrap_or_else(|error| {
                outcome = Err(error);
                (*id == tag::EXECUTE_QPU).then(|| TIMED_OUT.to_le_bytes().into())
            });
            if let Some(reply) = reply {
                *length = ANSWERED | reply.len() as u32;
                let values = bytemuck::cast_slice_mut::<_, u8>(values);
                let fits = reply.len().min(values.len());
                values[..fits].copy_from_slice(&reply[..fits]);
            }
            tags = rest;
        }
        *status = ANSWERED;
        outcome
    }

    /// The reply to one tag, if the firmware knows it.
    fn reply(&mut self, id: u32, [a, b, c, d]: [u32; 4]) -> Result<Option<Vec<u8>>, Error> {
        let blocks = &mut self.firmware.blocks;
        let is_address = !blocks.contains_key(&a) && self.emulator.memory.holds(a, 1);
        let word = match id {
            tag::ALLOCATE => self.allocate_block(a, b, c).unwrap_or(0),
            // A buffer from `/dev/vcsm-cma` has its address for a handle, and libmailbox unlocks by address.
            tag::LOCK if is_address => a,
            tag::LOCK => {
                (blocks.get(&a)).map_or(0, |(buffer, alias)| buffer.address() & PHYSICAL | alias)
            }
            tag::UNLOCK if is_address || blocks.contains_key(&a) => 0,
            tag::UNLOCK => FAILED,
            tag::FREE => blocks.remove(&a).map_or(FAILED, |(buffer, _)| {
                self.emulator.free(buffer);
                0
            }),
            tag::ENABLE_QPU | tag::EXECUTE_QPU if self.firmware.kind == Firmware::CutDown => {
                return Ok(None);
            }
            tag::ENABLE_QPU => self.power(a != 0),
            tag::EXECUTE_QPU => self.execute(a, b, d)?,
            EXECUTE_VPU_CODE => return Err(Error::Unmodelled("the VPU")),
            _ => return Ok(self.describe(id, a)),
        };
        Ok(Some(word.to_le_bytes().into()))
    }

    fn allocate_block(&mut self, size: u32, align: u32, flags: u32) -> Option<u32> {
        let handle = self.firmware.handles_given.checked_add(1)?;
        // QPUs read and write whole words, so the last word is whole too.
        let size = size.checked_next_multiple_of(4).filter(|&size| size > 0)? as usize;
        let buffer = self.emulator.allocate_aligned(size, align).ok()?;
        let alias = [0, 0xc000_0000, 0x8000_0000, 0x4000_0000][flags as usize >> 2 & 3];
        self.firmware.handles_given = handle;
        self.firmware.blocks.insert(handle, (buffer, alias));
        Some(handle)
    }

    fn power(&mut self, on: bool) -> u32 {
        let users = &mut self.firmware.users;
        *users = users.saturating_add_signed(if on { 1 } else { -1 });
        let is_shared = *users > u32::from(on);
        if *users == 0 {
            self.emulator.reset();
            self.emulator.clear_caches();
            self.reset_registers();
        }
        match self.firmware.kind {
            Firmware::ReportsSharing if is_shared => IN_USE,
            _ => 0,
        }
    }

    fn execute(&mut self, count: u32, list: u32, timeout_ms: u32) -> Result<u32, Error> {
        let mut pairs = [[0u32; 2]; QPUS];
        let pairs = pairs.get_mut(..count as usize).ok_or(Error::Refused {
            tag: tag::EXECUTE_QPU,
        })?;
        if !self.emulator.read_at(list, pairs) {
            return Err(Error::NotAllocated { address: list });
        }
        self.emulator.clear_caches();
        self.feed_counters();
        self.emulator.host_takes(|model| model.mailbox_launch);
        for &mut [uniforms, code] in pairs {
            self.emulator.launch(code, uniforms);
        }
        let linux_limit = self.firmware.call_limit.filter(|&limit| limit < timeout_ms);
        let result = self.wait(
            linux_limit.unwrap_or(timeout_ms.max(1)),
            linux_limit.is_some(),
        );
        self.emulator.acknowledge_interrupts(!0);
        result.map(|()| 0).map_err(|fault| {
            self.emulator.reset();
            self.firmware.was_abandoned = linux_limit.is_some();
            Error::Fault(fault)
        })
    }

    /// Runs the QPUs to their end, unless a Pi would need more than `limit_ms` for that.
    fn wait(&mut self, limit_ms: u32, is_linux_limit: bool) -> Result<(), Fault> {
        let emulator = &mut self.emulator;
        let (instructions, clock) = (emulator.instructions(), emulator.clock());
        let most = u64::from(limit_ms) * INSTRUCTIONS_PER_MS;
        loop {
            let progress = emulator.advance(most.min(INSTRUCTIONS_PER_LOOK))?;
            let mut counts = emulator.instructions().into_iter().zip(instructions);
            let predicted = || Some(emulator.model()?.time(emulator.clock()? - clock?));
            if counts.any(|(now, before)| now - before > most)
                || predicted() > Some(Duration::from_millis(limit_ms.into()))
            {
                let whose = if is_linux_limit {
                    "Linux's limit on a mailbox call"
                } else {
                    "the call's timeout"
                };
                let message =
                    format!("timeout: a Pi would need more than {limit_ms} ms, which is {whose}");
                return Err(Fault::timeout(message, emulator.busy_sites()));
            }
            match progress {
                Progress::Idle => return Ok(()),
                Progress::Running => {}
                Progress::Stalled => return Err(emulator.deadlock()),
            }
        }
    }

    /// Facts about the board, which is a Pi 2 Model B that never gets warm.
    fn describe(&self, id: u32, which: u32) -> Option<Vec<u8>> {
        const ARM_CLOCK: u32 = 3;
        let megahertz = self.emulator.model().copied().unwrap_or_default().megahertz;
        let words: &[u32] = match id {
            0x00001 | 0x10001 => &[0], // firmware revision, board model
            0x10002 => &[0x00a0_1041], // board revision
            0x10003 => return Some(vec![2, 0, 0, 0, 0, 0]), // MAC address
            0x10004 => &[0, 0],        // serial number
            0x10005 => &[0, BASE],     // the ARM's memory
            0x10006 if self.firmware.kind == Firmware::CutDown => &[BASE, CUT_DOWN_MEMORY],
            0x10006 => &[BASE, self.emulator.memory.size()], // the GPU's memory
            // A clock's rate, highest rate, lowest rate and measured rate.
            0x30002 | 0x30004 | 0x30007 | 0x30047 if which == ARM_CLOCK => &[which, 900_000_000],
            0x30002 | 0x30004 | 0x30007 | 0x30047 => &[which, megahertz.saturating_mul(1_000_000)],
            0x20001 | 0x30001 => &[which, 1], // a device's power and a clock's state: on
            0x30003 | 0x30005 | 0x30008 => &[which, 1_200_000], // a voltage and its limits
            0x30009 => &[which, 0],           // turbo
            0x30006 => &[which, 40_000],      // temperature
            0x3000a => &[which, 85_000],      // highest safe temperature
            0x30046 => &[0],                  // throttling
            _ => return None,
        };
        Some(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}
