//! The control block that the host shares with the QPUs. It has a slot for each running program:
//! a descriptor and uniforms from the host, and a completion record from the QPU.

use std::sync::Arc;

use super::memory::Region;
use crate::emu::QPUS;

/// The most uniforms that a kernel can have.
pub(super) const MAX_UNIFORMS: usize = 1023;
/// The epilogue masks a slot's number to one of this many descriptors, so even a kernel that has
/// spoiled that number cannot send its record astray.
const DESCRIPTORS: u32 = 16;
/// Bytes from one descriptor, or record, to the next. The epilogue knows this too.
const STEP: u32 = 64;
const RECORDS: u32 = DESCRIPTORS * STEP;
const UNIFORMS: u32 = 2 * RECORDS;
const UNIFORMS_STEP: u32 = 4 * (1 + MAX_UNIFORMS as u32);
const NO_QPU: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct DescriptorTable(Arc<Region>);

impl DescriptorTable {
    pub const BYTES: usize = UNIFORMS as usize + QPUS * UNIFORMS_STEP as usize;

    pub fn new(region: Arc<Region>) -> Self {
        let table = Self(region);
        (0..DESCRIPTORS as usize).for_each(|slot| table.write_descriptor(slot, 0));
        table
    }

    /// The bus address of the first descriptor.
    pub fn address(&self) -> u32 {
        self.0.address()
    }

    /// Tells the slot's epilogue the token and where to store it, and blanks that place.
    pub fn write_descriptor(&self, slot: usize, token: u64) {
        let (descriptor, record) = (slot as u32 * STEP, RECORDS + slot as u32 * STEP);
        let [low, high] = halves(token);
        self.0
            .write(descriptor, &[low, high, self.0.address() + record]);
        self.0.write(record, &[!low, !high, NO_QPU]);
    }

    /// Gives their bus address.
    pub fn write_uniforms(&self, slot: usize, uniforms: &[u32]) -> u32 {
        let offset = UNIFORMS + slot as u32 * UNIFORMS_STEP;
        self.0.write(offset, uniforms);
        self.0.address() + offset
    }

    /// The QPU that has stored a record of `token` in the slot, if one has.
    pub fn recorded_by(&self, slot: usize, token: u64) -> Option<usize> {
        let mut record = [0; 3];
        self.0.read(RECORDS + slot as u32 * STEP, &mut record);
        let [low, high, qpu] = record;
        ([low, high] == halves(token) && qpu < QPUS as u32).then_some(qpu as usize)
    }
}

fn halves(token: u64) -> [u32; 2] {
    [token as u32, (token >> 32) as u32]
}
