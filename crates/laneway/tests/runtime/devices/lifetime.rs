//! A device is opened once, and serves any number of runs at once.

use std::sync::Arc;
use std::thread;

use laneway::chip::Chip;
use laneway::device::{Device, Setup};
use laneway::{ErrorKind, KernelError, Level, RunOptions};

use super::*;
use crate::support::*;

/// The chip, which counts its openings, and fails the first so many.
struct Counted {
    chip: Chip,
    openings: Arc<Counter>,
    failures: usize,
}

impl Device for Counted {
    fn open<'d>(&'d mut self, setup: &mut Setup<'d>) -> Result<(), KernelError> {
        self.openings.bump();
        match self.openings.get() <= self.failures {
            true => Err("not yet".into()),
            false => self.chip.open(setup),
        }
    }
}

#[test]
fn a_device_is_opened_when_it_is_needed_until_that_succeeds() {
    for control_threads in CONTROL_THREADS {
        let openings = Arc::<Counter>::default();
        let device = Counted {
            chip: Chip::new(2),
            openings: openings.clone(),
            failures: 2,
        };
        let builder = Runtime::builder().workers(2).device(device);
        let runtime = builder.control_threads(control_threads).build().unwrap();
        runtime.stream(|s| s.task("host", (), |()| {})).unwrap();
        assert_eq!(openings.get(), 0);

        for mode in MODES {
            let result = run_as!(mode, runtime, |to| {
                let first = to.task(matrix("either").or_cpu(), (), |()| {});
                empty_tasks(to, 1).and(first.map(drop))
            });
            assert_error(result, ErrorKind::Device, "not yet");
        }
        assert_eq!(openings.get(), 2);
        (0..3).for_each(|_| drop(runtime.stream(|s| empty_tasks(s, 5)).unwrap()));
        drop(runtime);
        assert_eq!((openings.get(), Arc::strong_count(&openings)), (3, 1));
    }
}

#[test]
fn concurrent_runs_get_their_own_records() {
    for control_threads in CONTROL_THREADS {
        let (runtime, start) = (with_chip(Chip::new(2), control_threads), Latch::new(4));
        let runs = |number: u8| {
            let options = RunOptions::new().profile(Level::try_from(number).unwrap());
            let (runtime, name) = (runtime.with_options(options), format!("kernel {number}"));
            start.meet();
            for (tasks, mode) in [700, 1, 1500, 30]
                .into_iter()
                .zip(MODES.into_iter().cycle())
            {
                let run = run_as!(mode, runtime, |to| {
                    (0..tasks).try_for_each(|_| to.task(matrix(&name), (), |()| {}).map(drop))
                });
                let trace = run.unwrap().trace().unwrap();
                let expected = if number == 0 { 0 } else { tasks };
                assert_eq!(reconciled(&trace).collected, expected);
                let analysis = trace.analyze();
                let mut spans = analysis.lanes().iter().flat_map(|lane| lane.spans());
                assert!(spans.all(|span| analysis.kernel_name(span.kernel_index) == name));
                assert_eq!(analysis.tasks().len() as u64, expected);
            }
        };
        thread::scope(|scope| (0..4).for_each(|n| drop(scope.spawn(move || runs(n)))));
    }
}

#[test]
fn a_run_inside_a_task_on_a_worker_has_the_device() {
    for control_threads in CONTROL_THREADS {
        let (runtime, ran) = (with_chip(Chip::new(1), control_threads), Counter::default());
        let inner = || runtime.stream(|s| s.task(vector("inner"), (), |()| ran.bump()));
        let outer = || {
            let run = runtime.stream(|s| {
                empty_tasks(s, 20)?;
                s.spread("outer", 4, (), |_, ()| Ok(inner().map(drop)?))
            });
            run.unwrap();
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(outer))));
        assert_eq!(ran.get(), 12);
    }
}

/// Each inner run would otherwise wait for the one matrix core, which is waiting for it.
#[test]
fn no_run_inside_a_kernel_on_a_core_waits_for_the_device() {
    let runtime = with_chip(Chip::new(1), 1);
    let inner = |runtime: &Runtime| {
        let either = runtime.stream(|s| s.task(matrix("inner").or_cpu(), (), |()| {}));
        assert_eq!(either.unwrap().task_count(), 1);
        assert_error(
            runtime.stream(|s| empty_tasks(s, 1)),
            ErrorKind::NoCore,
            "in use",
        );
    };
    let kernel = |()| {
        inner(&runtime);
        let thief_may_come = || std::thread::sleep(std::time::Duration::from_millis(20));
        runtime.join(thief_may_come, || inner(&runtime));
        let both = Latch::new(2);
        let on_two_threads = |_, ()| (both.meet(), inner(&runtime)).1;
        (runtime.stream(|s| s.spread("middle", 2, (), on_two_threads))).unwrap();
        pollster::block_on(runtime.spawn(move |runtime| (inner(runtime), Ok(())).1)).unwrap();
    };
    runtime
        .stream(|s| s.task(matrix("outer"), (), kernel))
        .unwrap();
    runtime.stream(|s| empty_tasks(s, 1)).unwrap();
}
