//! The memory that a forked child inherits and has no use for.
//!
//! While the child holds a page, each write to it by the parent makes a second copy.

use std::fs;

/// What is kept at the start of each mapping, where a library's statics may lie, and on each side of
/// the stack pointer and of thread-local storage.
const KEPT: usize = 1 << 20;
const MOST_RANGES: usize = 1024;

/// The start and end of the largest ranges to give up. They are inline, as the heap is among them.
pub(super) struct Inherited([(usize, usize); MOST_RANGES]);

impl Inherited {
    /// The data of this process, apart from what the calling thread needs to make system calls.
    pub fn list() -> Self {
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        // SAFETY: it only gives an address.
        let errno = unsafe { libc::__errno_location() }.addr();
        let mut ranges: Vec<_> = (String::from_utf8_lossy(&maps).lines())
            .filter_map(anonymous_range)
            .map(|(start, end)| (start.saturating_add(KEPT), end))
            .collect();
        for needed in [(&raw const maps).addr(), errno] {
            let (below, above) = (
                needed.saturating_sub(KEPT) & !(KEPT - 1),
                (needed | (KEPT - 1)).saturating_add(KEPT + 1),
            );
            let around =
                |&(start, end): &(usize, usize)| [(start, end.min(below)), (start.max(above), end)];
            ranges = ranges
                .iter()
                .flat_map(around)
                .filter(|(start, end)| start < end)
                .collect();
        }
        ranges.sort_by_key(|(start, end)| std::cmp::Reverse(end - start));
        Self(std::array::from_fn(|index| {
            ranges.get(index).copied().unwrap_or_default()
        }))
    }

    /// Drops the pages, which then read as zeros.
    ///
    /// # Safety
    /// Only for a child that the listing thread has just forked, which must not use the heap again.
    pub unsafe fn release(&self) {
        for &(start, end) in self.0.iter().filter(|(start, end)| start < end) {
            // SAFETY: the caller has no further use for these pages.
            unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED) };
        }
    }
}

/// The range in a line of `/proc/self/maps`, if it is private data that belongs to no file.
fn anonymous_range(line: &str) -> Option<(usize, usize)> {
    let mut fields = line.split_ascii_whitespace();
    let (start, end) = fields.next()?.split_once('-')?;
    let (rights, name) = (fields.next()?, fields.nth(3).unwrap_or("[heap]"));
    let address = |hex| usize::from_str_radix(hex, 16).ok();
    let is_data = rights == "rw-p" && (name == "[heap]" || name.starts_with("[anon:"));
    address(start).zip(address(end)).filter(|_| is_data)
}
