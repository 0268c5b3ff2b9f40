//! What four QPUs share: two caches, two TMUs and an SFU.

use super::cache::Cache;
use super::memory::Memory;
use super::resource::Resource;
use super::{LINE, Model};
use crate::isa::LANES;

pub(super) const QPUS_PER_SLICE: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Slice {
    /// 4 KiB.
    pub code: Cache<16, 4>,
    pub uniforms: Uniforms,
    pub tmus: [Tmu; 2],
    pub sfu: Resource,
}

impl Slice {
    pub fn clear_caches(&mut self) {
        self.code.clear();
        self.uniforms.cache.clear();
        self.tmus.iter_mut().for_each(|tmu| tmu.cache.clear());
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Uniforms {
    /// 1 KiB, which is a guess.
    pub cache: Cache<4, 4>,
    /// It waits for one line from outside the slice at a time.
    port: Resource,
}

impl Uniforms {
    /// When a uniform that is asked for at `now` arrives.
    pub fn read(&mut self, model: &Model, memory: &mut Memory, address: u32, now: u64) -> u64 {
        self.cache.read(address, now, || {
            let asked = self.port.book(now, 1);
            let took = memory.fetch(model, address, asked) - asked;
            self.port.book(asked, took as u32) + u64::from(model.uniform_miss)
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tmu {
    /// 4 KiB.
    pub cache: Cache<64, 1>,
    port: Resource,
}

impl Tmu {
    /// When the result of a lookup at `now` can be loaded. Lanes go in order, one in each clock.
    pub fn look_up(
        &mut self,
        model: &Model,
        memory: &mut Memory,
        addresses: &[u32; LANES],
        now: u64,
    ) -> u64 {
        let unmissed = self.port.book(now, LANES as u32);
        let (mut clock, mut late) = (unmissed - LANES as u64, 0);
        for lanes in addresses.chunk_by(|a, b| a / LINE == b / LINE) {
            let mut held = lanes.len() as u64;
            let ready = self.cache.read(lanes[0], clock, || {
                held += u64::from(model.tmu_miss);
                memory.fetch(model, lanes[0], clock)
            });
            // Lanes behind one that waits for its line still come out one in each clock.
            late = ready.max(late) + lanes.len() as u64;
            clock += held;
        }
        if clock > unmissed {
            // Other lookups may have booked the time that the misses take.
            late += self.port.book(unmissed, (clock - unmissed) as u32) - clock;
        }
        late + u64::from(model.tmu_latency) - LANES as u64
    }
}
