//! Asking for memory before it is needed.

const BATCH_BYTES: usize = 128 << 10;

/// Asks for the cache line at `address`, in order to write it.
#[inline(always)]
pub fn for_writing<T>(address: *const T) {
    // SAFETY: a prefetch cannot fault, and changes nothing that a program can see. Processors that
    // lack this one take it for a no-op.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}

/// Pushes onto a vector that may grow large. Mapping its fresh memory many pages at a time costs a
/// third less than a fault for each.
#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) {
    let batch = (BATCH_BYTES / size_of::<T>()).next_power_of_two();
    items.push(item);
    if items.len() % batch == 1 && items.len() > 1 {
        let room = items.spare_capacity_mut();
        map_pages(
            room.as_mut_ptr().cast(),
            size_of::<T>() * room.len().min(batch),
        );
    }
}

#[cold]
fn map_pages(start: *mut u8, bytes: usize) {
    // SAFETY: the advice changes no contents. Where it is unknown or misplaced, the call fails.
    #[cfg(all(target_os = "linux", not(miri)))]
    unsafe {
        let before = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(
            start.wrapping_sub(before).cast(),
            before + bytes,
            libc::MADV_POPULATE_WRITE,
        );
    }
    let _ = (start, bytes);
}

/// Asks for the cache line at `address`, in order to read it.
#[inline(always)]
pub fn for_reading<T>(address: *const T) {
    // SAFETY: as in `for_writing`.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}
