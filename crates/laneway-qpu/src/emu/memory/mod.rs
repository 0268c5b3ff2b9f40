//! GPU memory and the buffers allocated in it.
//!
//! Buffers start on page boundaries with an unused page between them, so that running off the end
//! of one does not reach the next, and so that a table of pages finds the buffer at any address.

mod ram;

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::MmapRaw;

pub(crate) use ram::Ram;

/// The bits of a bus address that are left without its cache alias.
pub(crate) const PHYSICAL: u32 = 0x3fff_ffff;
/// The alias that a Pi 2 or 3 uses for memory that the ARM can see.
pub(crate) const UNCACHED: u32 = 0xc000_0000;
/// The physical address of the first byte. Below it, small integers are never valid addresses.
pub(crate) const BASE: u32 = 0x0100_0000;
/// The physical address of a Pi 2 or 3's peripherals, where memory must end.
pub(crate) const PERIPHERALS: u32 = 0x3f00_0000;
pub(crate) const PAGE: u32 = 4096;

/// The physical start and end of a buffer. Both are zero for a page in no buffer.
pub(crate) type Extent = [u32; 2];

#[derive(Debug)]
pub(crate) struct Memory {
    ram: Ram,
    /// Each buffer's end, by its start.
    buffers: BTreeMap<u32, u32>,
    /// The buffer on each page of the whole physical address space. Every extent lies in `ram`.
    pages: Vec<Extent>,
    /// Memory from here up has never been used, so it is still zero.
    untouched: u32,
}

impl Memory {
    pub fn new(ram: Ram) -> Self {
        assert!(ram.len() <= (PERIPHERALS - BASE) as usize);
        Self {
            ram,
            buffers: BTreeMap::new(),
            pages: vec![[0; 2]; (PHYSICAL / PAGE + 1) as usize],
            untouched: BASE,
        }
    }

    pub fn size(&self) -> u32 {
        self.ram.len() as u32
    }

    /// The bytes in all buffers.
    pub fn allocated(&self) -> u32 {
        self.buffers.iter().map(|(start, end)| end - start).sum()
    }

    pub fn mapping(&self) -> &Arc<MmapRaw> {
        &self.ram.mapping
    }

    /// Allocates zeroed bytes and gives their physical address.
    pub fn allocate(&mut self, len: u32, align: u32) -> Option<u32> {
        let align = align.max(PAGE).checked_next_power_of_two()?;
        let mut start = BASE.checked_next_multiple_of(align)?;
        for (&next, &end) in &self.buffers {
            if start.checked_add(len)?.checked_add(PAGE)? <= next {
                break;
            }
            start = (end + PAGE).checked_next_multiple_of(align)?;
        }
        let end = start.checked_add(len)?;
        if end > BASE + self.size() {
            return None;
        }
        let used = end
            .next_multiple_of(PAGE)
            .min(self.untouched)
            .saturating_sub(start);
        self.ram.zero(offset(start), used as usize);
        self.insert(start, end);
        Some(start)
    }

    fn insert(&mut self, start: u32, end: u32) {
        self.untouched = self.untouched.max(end.next_multiple_of(PAGE));
        self.buffers.insert(start, end);
        self.pages_of(start, end).fill([start, end]);
    }

    /// Frees the buffer that starts at `address`, if one does.
    pub fn free(&mut self, address: u32) {
        let start = address & PHYSICAL;
        if let Some(end) = self.buffers.remove(&start) {
            self.pages_of(start, end).fill([0; 2]);
        }
    }

    fn pages_of(&mut self, start: u32, end: u32) -> &mut [Extent] {
        &mut self.pages[(start / PAGE) as usize..end.div_ceil(PAGE) as usize]
    }

    /// Bytes from `address` to the end of its buffer; 0 if it is in none.
    #[inline(always)]
    pub fn room(&self, address: u32) -> u32 {
        let address = address & PHYSICAL;
        self.pages[(address / PAGE) as usize][1].saturating_sub(address)
    }

    /// Whether one buffer holds all `len` bytes at `address`.
    #[inline(always)]
    pub fn holds(&self, address: u32, len: usize) -> bool {
        len <= self.room(address) as usize
    }

    /// The physical extent of the last buffer that starts at or before `address`.
    pub fn buffer_before(&self, address: u32) -> Option<Extent> {
        let (&start, &end) = self.buffers.range(..=address & PHYSICAL).next_back()?;
        Some([start, end])
    }

    /// Copies out bytes that one buffer [`holds`](Self::holds).
    #[inline(always)]
    pub fn read(&self, address: u32, out: &mut [u8]) {
        self.ram.read(offset(address), out);
    }

    /// Copies in bytes that one buffer [`holds`](Self::holds).
    #[inline(always)]
    pub fn write(&mut self, address: u32, bytes: &[u8]) {
        self.ram.write(offset(address), bytes);
    }

    /// The `N` bytes at `address`, if a buffer holds them.
    #[inline(always)]
    pub fn get<const N: usize>(&self, address: u32) -> Option<[u8; N]> {
        self.holds(address, N).then(|| {
            let mut bytes = [0; N];
            self.read(address, &mut bytes);
            bytes
        })
    }

    /// Whether `len` bytes at `address` lie in a buffer or in the rest of its last page, which a host
    /// that maps the buffer can read and write too.
    pub fn is_mapped(&self, address: u32, len: usize) -> bool {
        let address = address & PHYSICAL;
        let end = self.pages[(address / PAGE) as usize][1].next_multiple_of(PAGE);
        len <= end.saturating_sub(address) as usize
    }

    /// The `N` bytes at `address` if they are [mapped](Self::is_mapped), and else zeros.
    pub fn get_or_zeros<const N: usize>(&self, address: u32) -> [u8; N] {
        let mut bytes = [0; N];
        if self.is_mapped(address, N) {
            self.read(address, &mut bytes);
        }
        bytes
    }

    /// Where physical address 0 would be on the host, and the table of pages.
    #[cfg(target_arch = "x86_64")]
    pub fn raw_parts(&self) -> (*const u8, &[Extent]) {
        let first = self.ram.pointer(0, 0).as_ptr();
        (first.wrapping_sub(BASE as usize), &self.pages)
    }

    /// The host's address of `len` bytes, if a buffer holds them.
    pub fn pointer(&self, address: u32, len: usize) -> Option<NonNull<u8>> {
        self.holds(address, len.max(1))
            .then(|| self.ram.pointer(offset(address), len))
    }
}

#[inline(always)]
fn offset(address: u32) -> usize {
    (address & PHYSICAL).wrapping_sub(BASE) as usize
}

impl Clone for Memory {
    /// Copies only what is allocated, into memory shared with nobody.
    fn clone(&self) -> Self {
        let ram = Ram::private(self.ram.len()).expect("address space for a copy of GPU memory");
        let mut copy = Self::new(ram);
        let mut page = [0; PAGE as usize];
        for (&start, &end) in &self.buffers {
            copy.insert(start, end);
            for address in (start..end).step_by(page.len()) {
                self.read(address, &mut page);
                copy.write(address, &page);
            }
        }
        copy
    }
}
