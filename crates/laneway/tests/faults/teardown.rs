//! A runtime works while a thread exits, and can be dropped on any thread.

use std::cell::RefCell;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock};
use std::thread;

use laneway::{Level, RunOptions, Runtime};

use crate::harness::*;
use crate::support::*;

/// Uses its runtime when it is dropped, and sends the result.
struct LastWords(Runtime, Sender<usize>);

impl Drop for LastWords {
    fn drop(&mut self) {
        self.1.send(sum_below(&self.0, 100)).unwrap();
    }
}

#[test]
fn a_thread_locals_destructor_may_use_and_drop_a_runtime() {
    thread_local! {
        static LAST_WORDS: RefCell<Option<LastWords>> = const { RefCell::new(None) };
    }
    isolated(|| {
        for level in [Level::Off, Level::Kernels] {
            // Destructors run in an order that follows from first use, so each order is tried.
            for (uses_before, uses_after) in [(false, false), (true, false), (false, true)] {
                let (runtime, (sender, sums)) =
                    (runtime_with(2, RunOptions::new().profile(level)), channel());
                let thread = thread::spawn(move || {
                    if uses_before {
                        sum_below(&runtime, 10);
                    }
                    LAST_WORDS.set(Some(LastWords(runtime.clone(), sender)));
                    if uses_after {
                        sum_below(&runtime, 10);
                    }
                });
                thread.join().unwrap();
                assert_eq!(sums.recv(), Ok(4950));
            }
        }
    });
}

#[test]
fn the_last_handle_may_be_dropped_on_one_of_the_runtimes_threads() {
    thread_local! {
        static UNTIL_EXIT: RefCell<Option<Sender<()>>> = const { RefCell::new(None) };
    }
    static PANICS: LazyLock<Counter> = LazyLock::new(Counter::default);
    isolated(|| {
        // Nobody joins the thread, so its panic would go unseen.
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.bump();
            print(panic);
        }));
        let (runtime, is_last, (sender, exit)) = (runtime(3), Arc::new(Latch::new(2)), channel());
        let job = runtime.spawn({
            let is_last = is_last.clone();
            move |runtime| {
                UNTIL_EXIT.set(Some(sender));
                is_last.meet();
                Ok(sum_below(runtime, 100))
            }
        });
        drop(runtime);
        is_last.meet();
        assert_eq!(pollster::block_on(job).unwrap(), 4950);
        exit.recv().unwrap_err();
        assert_eq!(PANICS.get(), 0);
    });
}
