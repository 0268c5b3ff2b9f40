//! Tasks that no core can run, and cores that fail, hang or never answer.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use laneway::chip::{Chip, Kernel};
use laneway::device::{Call, Core, Device, Job, Port, Setup};
use laneway::trace::Trace;
use laneway::trace::analysis::Outcome;
use laneway::{CancelToken, CoreType, ErrorKind, FlightRecorder, KernelError};
use laneway::{Level, Mixed, RunOptions, Task};

use super::*;
use crate::support::*;

/// The lane of the chip's first vector core: after two workers, the orchestrator and a matrix core.
const FIRST_VECTOR: u32 = 4;

#[test]
fn a_task_that_no_core_can_run_is_refused_before_anything_runs() {
    let cases = [
        (
            runtime(1),
            CoreType::Matrix,
            "`matrix` that runs closures, but the runtime has no device",
        ),
        (
            with_chip(Chip::new(1), 1),
            CoreType::Qpu,
            "`qpu` that runs closures, but the runtime's devices",
        ),
    ];
    for (runtime, core_type, reason) in cases {
        let task = Task::new("lost").on(core_type);
        let run = runtime.stream(|s| {
            assert_error(s.task(task, (), |()| {}), ErrorKind::NoCore, reason);
            Ok(())
        });
        assert_eq!(run.unwrap().task_count(), 0);
        let ran = Counter::default();
        let result = run_graph(&runtime, |g| {
            g.task("first", (), |()| ran.bump())?;
            g.task(task, (), |()| {}).map(drop)
        });
        let error = assert_error(result, ErrorKind::NoCore, reason);
        assert!(error.to_string().contains("`lost`") && ran.get() == 0);
    }
}

#[test]
fn a_mixed_task_must_fit_a_cluster() {
    let mut builder = laneway::Graph::builder();
    for (matrix, vectors) in [(0, 0), (2, 0), (1, 3)] {
        let kernels = (0..matrix).fold(Mixed::new(), |all, _| all.matrix("m", (), |_, ()| {}));
        let kernels = (0..vectors).fold(kernels, |all, _| all.vector("v", (), |_, ()| {}));
        let counts = format!("has {matrix} and {vectors}");
        assert_error(builder.mixed("odd", kernels), ErrorKind::NoCore, &counts);
    }
}

#[test]
fn a_kernel_that_panics_on_a_core_fails_its_task_like_any_other() {
    for (control_threads, mode) in CONTROL_THREADS
        .into_iter()
        .flat_map(|n| MODES.map(|mode| (n, mode)))
    {
        let runtime = with_chip(Chip::new(2), control_threads)
            .with_options(RunOptions::new().profile(Level::Kernels));
        let ran = Counter::default();
        let result = run_as!(mode, runtime, |to| {
            let kernels = Mixed::new().matrix("sound", (), |_, ()| {});
            let failed = [to.mixed(
                "mixed",
                kernels.vector("broken", (), |_, ()| unwind("oops")),
            )?];
            to.task(Task::new("on the CPU").after(&failed), (), |()| {
                unwind("it ran")
            })?;
            to.task(matrix("on the chip").after(&failed), (), |()| {
                unwind("it ran")
            })?;
            to.task(vector("apart"), (), |()| ran.bump()).map(drop)
        });
        let text = "task 0 (kernel `broken`) panicked: oops; 2 tasks did not run";
        let trace = assert_error(result, ErrorKind::TaskFailed, text)
            .run()
            .unwrap()
            .trace()
            .unwrap();
        let analysis = trace.analyze();
        let failed = analysis.find_task(0).unwrap();
        assert!(matches!(failed.outcome(), Outcome::Failed(_)) && ran.get() == 1);
        assert!(
            failed
                .spans()
                .all(|(_, span)| span.failed() == (span.slot == 1))
        );
        runtime.stream(|s| empty_tasks(s, 10)).unwrap();
    }
}

#[test]
fn cancelling_skips_what_has_not_been_posted() {
    let (token, ran) = (CancelToken::new(), Counter::default());
    let runtime =
        with_chip(Chip::new(1), 1).with_options(RunOptions::new().cancel_token(token.clone()));
    let cancel = |_, ()| (token.cancel(), ran.bump()).1;
    let result = run_graph(&runtime, |g| {
        g.spread(matrix("many"), 1000, (), cancel).map(drop)
    });
    assert_error(result, ErrorKind::Cancelled, "1 task did not run");
    assert!(ran.get() <= 2, "{} blocks ran", ran.get());
}

#[test]
fn a_core_that_never_answers_is_named_and_the_trace_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.lane");
    let chip = Chip::new(2)
        .dead_core(4)
        .handshake_limit(Duration::from_millis(100));
    let runtime = with_chip(chip, 1).with_options(RunOptions::new().trace_file(&path));
    for mode in MODES {
        let result = run_as!(mode, runtime, |to| empty_tasks(to, 1));
        let error = assert_error(result, ErrorKind::Device, "core 4 (cluster 1)");
        assert!(error.to_string().contains("did not answer the handshake"));
        let trace = Trace::open(&path).unwrap();
        assert!(matches!(trace.notes(), [note] if error.to_string().ends_with(note)));
    }
    assert_error(
        with_chip(Chip::new(0), 1).stream(|s| empty_tasks(s, 1)),
        ErrorKind::Device,
        "not 0",
    );
}

#[test]
fn a_hung_closure_is_reported_and_waited_for() {
    for control_threads in [0, 1] {
        let folder = tempfile::tempdir().unwrap();
        let (path, (report, reports)) = (folder.path().join("t.lane"), channel());
        let options = RunOptions::new()
            .flight_recorder(FlightRecorder::new(&path, 1 << 20))
            .time_limit(Duration::from_millis(300))
            .watchdog(Duration::from_secs(1000), move |stall| {
                drop(report.send(stall.clone()))
            });
        let (runtime, latch) = (
            with_chip(Chip::new(1), control_threads).with_options(options),
            Latch::new(1),
        );
        let result = thread::scope(|scope| {
            let run = scope.spawn(|| {
                run_graph(&runtime, |g| {
                    let first = g.task(vector("first"), (), |()| {})?;
                    let hung = g.task(vector("hang").after(&[first]), (), |()| latch.wait())?;
                    g.task(Task::new("waiting").after(&[hung]), (), |()| {})
                        .map(drop)
                })
            });
            let stalled = reports.recv().unwrap().tasks.remove(0);
            assert_eq!(
                (stalled.core, stalled.task.kernel(), stalled.task.token()),
                (Some(FIRST_VECTOR), "hang", 1)
            );
            assert_eq!(stalled.waiting, 1);
            let so_far = Trace::open(&path).unwrap();
            assert_eq!(reconciled(&so_far).collected, 1);
            assert!(so_far.notes()[0].contains("`hang`"));
            thread::sleep(Duration::from_millis(20));
            assert!(!run.is_finished(), "the run let go of a borrowed latch");
            latch.arrive();
            run.join().unwrap()
        });
        assert_error(
            result,
            ErrorKind::TaskFailed,
            "time limit of 300ms on core 4",
        );
    }
}

#[test]
fn a_time_limit_leaves_an_owned_kernel_behind() {
    for (control_threads, mode) in [0, 1].into_iter().zip(MODES) {
        let (latch, ended) = (Arc::new(Latch::new(1)), Arc::new(Latch::new(1)));
        let (held, ending) = (latch.clone(), ended.clone());
        let hang = Kernel::new(CoreType::Vector, move |_, operands| {
            held.wait();
            operands[0].array::<u32>()?.fill(9);
            ending.arrive();
            Ok(())
        });
        let options = RunOptions::new().profile(Level::Kernels);
        let runtime = with_chip(Chip::new(1), control_threads).with_options(options.clone());
        let mut data = [0u32; 4];
        let result = run_as!(
            mode,
            runtime.with_options(options.time_limit(Duration::from_millis(300))),
            |to| {
                let data = to.lend(&mut data);
                to.task(vector("first"), data.write(), |mut data| data.fill(1))?;
                to.call("hang", Call::new(hang).arg(data.update()))?;
                to.task("last", data.write(), |mut data| data.fill(2))
                    .map(drop)
            }
        );
        let text = "task 1 (kernel `hang`) failed: it passed the time limit of 300ms on core 4";
        let error = assert_error(result, ErrorKind::TaskFailed, text);

        // The next run has a new core in its place, while the old one still hangs.
        let both = Latch::new(2);
        runtime
            .stream(|s| {
                s.spread(vector("meet"), 2, (), |_, ()| both.meet())
                    .map(drop)
            })
            .unwrap();
        latch.arrive();
        ended.wait();
        assert_eq!(data, [1; 4]);
        assert_eq!(
            reconciled(&error.run().unwrap().trace().unwrap()).collected,
            1
        );
    }
}

/// A device whose port panics at its first offer, and drops the later ones.
#[cfg_attr(not(unix), allow(dead_code))]
struct Brittle(bool);

impl Device for Brittle {
    fn open<'d>(&'d mut self, setup: &mut Setup<'d>) -> Result<(), KernelError> {
        for _ in 0..2 {
            setup.add_port(&[Core::new(CoreType::Vector)], |_, _| Self(false));
        }
        Ok(())
    }
}

impl Port for Brittle {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        assert!(std::mem::replace(&mut self.0, true), "the port broke");
        jobs.clear();
    }

    fn poll(&mut self, _: &mut Vec<Job>) {}
}

#[test]
#[cfg(unix)]
fn a_port_that_panics_under_a_wait_aborts() {
    use std::os::unix::process::ExitStatusExt;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    let mut command = child::command(|| {
        let builder = Runtime::builder().workers(1).control_threads(0);
        let (runtime, mut x) = (builder.device(Brittle(false)).build().unwrap(), 0);
        let _ = runtime.stream::<()>(|s| {
            let x = s.lend_value(&mut x);
            s.task("first", x.write(), |_| {})?;
            s.task(vector("second"), x.write(), |_| {})?;
            let _ = catch_unwind(AssertUnwindSafe(|| s.wait(x.read()).is_ok()));
            std::process::exit(0)
        });
    });
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("the port broke"));
    assert!(output.status.signal().is_some(), "{}", output.status);
}

#[test]
fn a_run_inside_a_loaded_kernel_does_not_wait_for_the_chip() {
    let limit = RunOptions::new().time_limit(Duration::from_secs(20));
    let runtime = with_chip(Chip::new(1), 1).with_options(limit);
    let inner = runtime.with_options(RunOptions::new());
    let kernel = Kernel::new(CoreType::Vector, move |_, _| {
        assert_error(
            inner.stream(|s| empty_tasks(s, 1)),
            ErrorKind::NoCore,
            "in use",
        );
        Ok(())
    });
    runtime
        .stream(|s| s.call("outer", Call::new(kernel.clone())).map(drop))
        .unwrap();
}
