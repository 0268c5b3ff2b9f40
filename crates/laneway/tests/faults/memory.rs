//! The defaults keep memory bounded, whoever made the data and however long the program runs.

use laneway::ndarray::Array1;
use laneway::{CoreType, Error, ErrorKind, Level, RunOptions, Stream, Task};

use crate::devices::with_chip;
use crate::harness::*;
use crate::support::allocator::measure;
use crate::support::*;

#[test]
fn owned_arrays_count_against_the_heap_limit() {
    isolated(|| {
        let (runtime, used) = (
            runtime_with(2, RunOptions::new().heap_limit(2 * MIB)),
            Counter::default(),
        );
        let usage = measure(|| {
            let run = runtime.stream(|s| {
                (0..300).try_for_each(|_| {
                    s.scope(|s| {
                        let block = s.own(Array1::<u8>::zeros(256 * KIB));
                        let slow = s.task("slow", block.read(), |_| {
                            sleep_ms(1);
                            used.bump();
                        });
                        slow.map(drop)
                    })
                })
            });
            run.unwrap();
        });
        assert_eq!(used.get(), 300);
        assert!(usage.peak < 6 * MIB, "{usage:?}");
    });
}

#[test]
fn owning_more_than_the_limit_in_open_scopes_neither_fails_nor_hangs() {
    isolated(|| {
        let run = runtime_with(1, RunOptions::new().heap_limit(KIB)).stream(|s| {
            let outer = s.own(Array1::<u32>::ones(KIB));
            s.scope(|s| {
                let inner = s.own(Array1::<u32>::ones(KIB));
                s.task(
                    "add",
                    (inner.read(), outer.update()),
                    |(inner, mut outer)| outer += &inner,
                )
            })?;
            let last = s.own(Array1::<u32>::ones(KIB));
            s.wait((outer.read(), last.read()))
                .map(|(outer, last)| outer.sum() + last.sum())
        });
        assert_eq!(run.unwrap().into_output(), 3 * 1024);
    });
}

#[test]
fn quick_producers_stay_a_few_values_ahead_of_a_slow_consumer() {
    isolated(|| {
        for workers in [1, 2, 4] {
            let (blocks, mut total) = (Gauge::default(), 0);
            let run = runtime(workers).stream(|s| {
                let total = s.lend_value(&mut total);
                (0..200).try_for_each(|_| {
                    s.scope(|s| {
                        let block = s.produce("load", (), |()| Ok(blocks.enter()))?;
                        let fold = s.task("fold", (block.read(), total.update()), |(_, total)| {
                            sleep_ms(1);
                            *total += 1;
                        });
                        fold.map(drop)
                    })
                })
            });
            run.unwrap();
            assert_eq!((total, blocks.alive()), (200, 0));
            // Eight closed scopes for each worker, and the values that were already on their way.
            assert!(
                blocks.peak() <= 12 * workers,
                "{} on {workers} workers",
                blocks.peak()
            );
        }
    });
}

/// The values that are alive can only be freed by way of tasks that produce more.
#[test]
fn holding_producers_back_does_not_stop_a_pipeline_of_several_stages() {
    isolated(|| {
        for workers in [1, 2] {
            let mut order = Vec::new();
            let run = runtime(workers).stream(|s| {
                let order = s.lend_value(&mut order);
                (0..200).try_for_each(|i| {
                    s.scope(|s| {
                        // The newest loads go first, and the oldest are needed first.
                        let loaded =
                            s.produce(Task::new("load").priority(i), (), move |()| Ok(i))?;
                        let doubled = s.produce("double", loaded.read(), |n| Ok(2 * n))?;
                        s.task("store", (doubled.read(), order.update()), |(n, order)| {
                            order.push(*n)
                        })
                        .map(drop)
                    })
                })
            });
            run.unwrap();
            assert_eq!(order, Vec::from_iter((0..400).step_by(2)));
        }
    });
}

#[test]
fn values_made_outside_any_scope_last_until_the_run_ends() {
    isolated(|| {
        let values = Gauge::default();
        let run = runtime_with(2, RunOptions::new().ring_size(8)).stream(|s| {
            let make = |_| Ok(s.produce("make", (), |()| Ok(values.enter()))?.read());
            let all = (0..200).map(make).collect::<Result<Vec<_>, Error>>()?;
            run_some(s, 100)?;
            Ok((s.wait(all)?.len(), values.alive()))
        });
        assert_eq!(
            (run.unwrap().into_output(), values.alive()),
            ((200, 200), 0)
        );
    });
}

type Request = for<'env> fn(&mut Stream<'_, 'env>, &'env mut [u8]) -> Result<(), Error>;

/// Serves requests in one stream, each with data of its own, and returns the number of failures.
#[track_caller]
fn assert_flat(request: Request) -> usize {
    let (mut data, mut failures) = (vec![0; 12_000], 0);
    let mut peak = |requests: usize| {
        let runtime = runtime_with(1, RunOptions::new().ring_size(128));
        let usage = measure(|| {
            let result = runtime.stream(|s| {
                data[..requests]
                    .chunks_mut(1)
                    .try_for_each(|data| request(s, data))
            });
            failures = result.err().map_or(0, |error| {
                assert_eq!(error.kind(), ErrorKind::TaskFailed, "{error}");
                error.failures().len()
            });
        });
        usage.peak
    };
    // A pause of the whole machine widens the window, so the best of three counts.
    let short = peak(2000);
    let is_flat = (0..3).any(|_| peak(12_000) <= short + 64 * KIB);
    assert!(is_flat, "{short} bytes grew");
    failures
}

fn lend_shared<'env>(s: &mut Stream<'_, 'env>, data: &'env mut [u8]) -> Result<(), Error> {
    let data = s.lend(&*data);
    s.task("read", data.read(), |_| {}).map(drop)
}

fn lend_mutable<'env>(s: &mut Stream<'_, 'env>, data: &'env mut [u8]) -> Result<(), Error> {
    let data = s.lend(data);
    s.task("write", data.write(), |mut data| data.fill(1))
        .map(drop)
}

#[test]
fn lending_shared_data_keeps_no_memory() {
    isolated(|| {
        assert_eq!(assert_flat(lend_shared), 0);
        assert_eq!(assert_flat(|s, data| s.scope(|s| lend_shared(s, data))), 0);
    });
}

#[test]
fn lending_mutable_data_keeps_no_memory() {
    isolated(|| {
        assert_eq!(assert_flat(lend_mutable), 0);
        assert_eq!(assert_flat(|s, data| s.scope(|s| lend_mutable(s, data))), 0);
    });
}

#[test]
fn requests_that_fail_keep_no_memory() {
    isolated(|| {
        let failures = assert_flat(|s, _| {
            s.scope(|s| {
                let reply = s.produce("fail", (), |()| fail())?;
                s.task("send", reply.read(), |_| {}).map(drop)
            })
        });
        assert_eq!(failures, 1000);
    });
}

#[test]
fn a_lent_handle_keeps_its_data_and_its_failure_through_a_long_stream() {
    let (mut good, mut bad, mut others) = (0, 0, vec![0; 5000]);
    let result = runtime_with(2, RunOptions::new().ring_size(16)).stream(|s| {
        let (good, bad) = s.scope(|s| {
            let (good, bad) = (s.lend_value(&mut good), s.lend_value(&mut bad));
            s.task("set", good.write(), |n| *n = 1)?;
            s.task("fail", bad.write(), |_| fail())?;
            Ok((good, bad))
        })?;
        others
            .chunks_mut(1)
            .try_for_each(|data| lend_mutable(s, data))?;
        s.task("good", good.update(), |n| *n += 10)?;
        s.task("good again", good.update(), |n| *n *= 2)?;
        s.task("bad", bad.update(), |n| *n += 10)
    });
    assert_error(result, ErrorKind::TaskFailed, "1 task did not run");
    assert_eq!((good, bad, others), (22, 0, vec![1; 5000]));
}

#[test]
fn short_profiled_runs_keep_little_more_than_one_of_them_needs() {
    isolated(|| {
        for (level, core_type) in [
            (Level::Kernels, CoreType::Cpu),
            (Level::Orchestrator, CoreType::Cpu),
            (Level::Kernels, CoreType::Vector),
        ] {
            let threads = if core_type == CoreType::Cpu {
                runtime(2)
            } else {
                with_chip(1)
            };
            let runtime = threads.with_options(RunOptions::new().profile(level).dependencies(true));
            let usage = measure(|| {
                for _ in 0..300 {
                    let run =
                        runtime.stream(|s| s.task(Task::new("short").on(core_type), (), |()| {}));
                    assert_eq!(reconciled(&run.unwrap().trace().unwrap()).collected, 1);
                }
            });
            assert!(
                usage.peak < 3 * MIB,
                "{usage:?} at {level:?} on {core_type:?}"
            );
        }
    });
}

/// Workers that ask for record buffers at the same moment must not each get a new one.
#[test]
fn short_profiled_runs_on_every_worker_keep_little_too() {
    isolated(|| {
        let runtime = runtime_with(4, RunOptions::new().profile(Level::Kernels));
        let usage = measure(|| {
            for _ in 0..1000 {
                let all = Latch::new(4);
                run_tasks(&runtime, 4, &|_| all.meet());
            }
        });
        assert!(usage.peak < 3 * MIB, "{usage:?}");
    });
}
