//! A closure with its type erased, stored in place when it is small.

use std::mem::MaybeUninit;

/// Calls the closure that the pointer leads to on a `C` or, given none, drops it.
pub type Invoke<C, R> = unsafe fn(*mut u8, Option<&C>) -> R;

/// What an [`Invoke`] returns when it only drops.
pub trait Dropped {
    /// That value.
    const DROPPED: Self;
}

impl<E> Dropped for Result<(), E> {
    const DROPPED: Self = Ok(());
}

/// Room for a closure. One of up to `WORDS` 64-bit words costs no allocation.
///
/// Storing a closure returns the function that knows its type. The owner keeps that, so that many
/// tasks can share it, and also tracks the closure's lifetime and whether it is still there.
pub struct Closure<const WORDS: usize>(MaybeUninit<[u64; WORDS]>);

impl<const WORDS: usize> Closure<WORDS> {
    /// Room with nothing in it.
    pub const EMPTY: Self = Self(MaybeUninit::uninit());

    /// Stores a closure that one [`invoke`](Self::invoke) uses up.
    #[inline(always)]
    pub fn set_once<C, R: Dropped, F: FnOnce(&C) -> R>(&mut self, body: F) -> Invoke<C, R> {
        unsafe fn invoke<C, R: Dropped, F: FnOnce(&C) -> R>(
            body: *mut u8,
            context: Option<&C>,
        ) -> R {
            // SAFETY: `set` put an `F` there, and the callers promise that it is still there.
            context.map_or(R::DROPPED, unsafe { body.cast::<F>().read() })
        }
        match self.set(body) {
            true => invoke::<C, R, F>,
            false => invoke::<C, R, Box<F>>,
        }
    }

    /// Stores a closure that lasts until it is invoked with no context.
    #[inline(always)]
    pub fn set_repeating<C, R: Dropped, F: FnMut(&C) -> R>(&mut self, body: F) -> Invoke<C, R> {
        unsafe fn invoke<C, R: Dropped, F: FnMut(&C) -> R>(
            body: *mut u8,
            context: Option<&C>,
        ) -> R {
            let body = body.cast::<F>();
            // SAFETY: `set` put an `F` there, the callers hold it exclusively, and one that drops it
            // promises never to use it again.
            unsafe {
                let Some(context) = context else {
                    body.drop_in_place();
                    return R::DROPPED;
                };
                (*body)(context)
            }
        }
        match self.set(body) {
            true => invoke::<C, R, F>,
            false => invoke::<C, R, Box<F>>,
        }
    }

    /// Calls the closure on `context` or, with none, drops it.
    ///
    /// # Safety
    /// `invoke` came from storing this closure, which is neither used up nor dropped, and what the
    /// closure borrows is still alive.
    #[inline(always)]
    pub unsafe fn invoke<C, R>(&mut self, invoke: Invoke<C, R>, context: Option<&C>) -> R {
        // SAFETY: the caller's promise.
        unsafe { invoke(self.0.as_mut_ptr().cast(), context) }
    }

    /// Keeps a small value in place of a closure.
    #[inline]
    pub fn set_value<T>(&mut self, value: T) {
        const { assert!(size_of::<T>() <= 8 * WORDS && align_of::<T>() <= align_of::<u64>()) };
        self.set(value);
    }

    /// Where a [value](Self::set_value) is kept.
    #[inline]
    pub fn value<T>(this: *mut Self) -> *mut T {
        this.cast()
    }

    /// Stores `value` and returns `true`, or if it does not fit, a box of it.
    #[inline(always)]
    fn set<T>(&mut self, value: T) -> bool {
        const { assert!(WORDS >= 1) };
        let fits = size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>();
        // SAFETY: the room is large and aligned enough for a pointer, and if `fits` for a `T`.
        unsafe {
            match fits {
                true => self.0.as_mut_ptr().cast::<T>().write(value),
                false => self.0.as_mut_ptr().cast::<Box<T>>().write(Box::new(value)),
            }
        }
        fits
    }
}
