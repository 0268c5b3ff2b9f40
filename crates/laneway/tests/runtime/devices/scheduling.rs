//! What the control loop posts, where and when.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use laneway::chip::Chip;
use laneway::device::{Core, Device, Job, Port, Setup, conformance};
use laneway::{CoreType, Error, Graph, KernelError, Level, Mixed, RunOptions, Submit, Task};

use super::*;
use crate::support::*;

#[test]
fn the_chip_conforms() {
    for (control_threads, core_type) in
        CONTROL_THREADS
            .into_iter()
            .zip([CoreType::Matrix, CoreType::Vector, CoreType::Vector])
    {
        conformance::check(&with_chip(Chip::new(2), control_threads), core_type, None).unwrap();
    }
}

fn meeting(latch: &Latch) -> Mixed<'_> {
    let kernels = Mixed::new().matrix("m", (), |_, ()| latch.meet());
    kernels
        .vector("v0", (), |_, ()| latch.meet())
        .vector("v1", (), |_, ()| latch.meet())
}

#[test]
fn all_cores_of_24_clusters_work_at_once() {
    for (control_threads, mode) in [0, 1, 5].into_iter().zip(MODES.into_iter().cycle()) {
        let runtime = with_chip(Chip::new(24), control_threads);
        let (mixed, singles, mut total) = (Latch::new(72), Latch::new(48), 0);
        run_as!(mode, runtime, |to| {
            let first = to.mixed("all", meeting(&mixed).blocks(24))?;
            to.spread(vector("all").after(&[first]), 48, (), |_, ()| {
                singles.meet()
            })?;
            let total = to.lend_value(&mut total);
            (0..200).try_for_each(|_| {
                to.task(matrix("count"), total.update(), |n| *n += 1)
                    .map(drop)
            })
        })
        .unwrap();
        assert_eq!(total, 200);
    }
}

#[test]
fn a_mixed_task_has_one_cluster_and_three_kernel_ids() {
    let options = RunOptions::new().profile(Level::Kernels).dependencies(true);
    let runtime = with_chip(Chip::new(3), 1).with_options(options);
    for mode in MODES {
        let latch = Latch::new(3);
        let run = run_as!(mode, runtime, |to| {
            to.mixed("three", meeting(&latch))?;
            to.mixed(
                "two",
                Mixed::new()
                    .vector("v0", (), |_, ()| {})
                    .matrix("m", (), |_, ()| {}),
            )?;
            to.task(vector("v1"), (), |()| {})?;
            to.task("m", (), |()| {}).map(drop)
        });
        let trace = run.unwrap().trace().unwrap();
        let analysis = trace.analyze();
        let [m, v0, v1] = analysis.task(0).kernel_ids();
        let ids: Vec<_> = analysis
            .tasks()
            .skip(1)
            .map(|task| task.kernel_ids())
            .collect();
        assert_eq!(ids, [[m, v0, -1], [-1, v1, -1], [m, -1, -1]]);

        let cluster = analysis.task(0).spans().next().unwrap().0.lane().cluster;
        let mut slots = Vec::new();
        for (lane, span) in analysis.task(0).spans() {
            assert!(cluster.is_some() && lane.lane().cluster == cluster);
            slots.push((
                span.slot,
                lane.lane().core_type,
                analysis.kernel_name(span.kernel_index),
            ));
        }
        slots.sort_unstable();
        let expected = [
            (0, CoreType::Matrix, "m"),
            (1, CoreType::Vector, "v0"),
            (2, CoreType::Vector, "v1"),
        ];
        assert_eq!(slots, expected);
    }
}

#[test]
fn no_kernel_of_a_mixed_task_starts_before_all_cores_are_free() {
    let (runtime, is_free) = (with_chip(Chip::new(1), 1), AtomicBool::new(false));
    run_graph(&runtime, |g| {
        g.task(matrix("long"), (), |()| {
            thread::sleep(Duration::from_millis(50));
            is_free.store(true, SeqCst);
        })?;
        let kernels = Mixed::new().matrix("m", (), |_, ()| {});
        g.mixed(
            "mixed",
            kernels.vector("v", (), |_, ()| assert!(is_free.load(SeqCst))),
        )
        .map(drop)
    })
    .unwrap();
}

/// A cluster that ends one job per turn, so that its cores never come free together by chance.
struct Lockstep;

impl Device for Lockstep {
    fn open<'d>(&'d mut self, setup: &mut Setup<'d>) -> Result<(), KernelError> {
        let cores = [CoreType::Matrix, CoreType::Vector, CoreType::Vector];
        let cores = cores.map(|core_type| Core::new(core_type).in_cluster(0));
        setup.add_port(&cores, |_, _| LockstepPort(VecDeque::new()));
        Ok(())
    }
}

struct LockstepPort(VecDeque<Job>);

impl Port for LockstepPort {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        let count = |core_type| {
            self.0
                .iter()
                .chain(&*jobs)
                .filter(|job| job.core_type() == core_type)
                .count()
        };
        if count(CoreType::Matrix) <= 1 && count(CoreType::Vector) <= 2 {
            self.0.extend(jobs.drain(..));
        }
    }

    fn poll(&mut self, ended: &mut Vec<Job>) {
        if let Some(mut job) = self.0.pop_front() {
            job.run();
            ended.push(job);
        }
    }
}

#[test]
fn single_tasks_do_not_starve_a_mixed_one() {
    let runtime = Runtime::builder().device(Lockstep).build().unwrap();
    let singles = Counter::default();
    let mut singles_before = 0;
    run_graph(&runtime, |g| {
        // Twelve chains, which always have a task ready for any place that comes free.
        let mut lasts = [None; 12];
        for _ in 0..40 {
            for (chain, last) in lasts.iter_mut().enumerate() {
                let task = if chain % 3 == 0 {
                    matrix("single")
                } else {
                    vector("single")
                };
                let singles = &singles;
                *last = Some(g.task(task.after(last.as_slice()), (), move |()| singles.bump())?);
            }
        }
        let before = g.lend_value(&mut singles_before);
        let kernels = Mixed::new().matrix("m", before.write(), |_, before| *before = singles.get());
        g.mixed(
            "mixed",
            kernels
                .vector("v", (), |_, ()| {})
                .vector("v", (), |_, ()| {}),
        )
        .map(drop)
    })
    .unwrap();
    // It was ready from the start, behind the first task of each chain.
    assert!(singles_before < 24, "{singles_before} went first");
}

#[test]
fn the_next_task_is_posted_while_one_runs_and_a_third_is_not() {
    let runtime =
        with_chip(Chip::new(1), 0).with_options(RunOptions::new().profile(Level::Dispatch));
    let latch = Latch::new(1);
    let run = runtime.stream(|s| {
        // The cores have started by the time that this task has ended.
        let order = s.zeros::<u8, _>(1)?;
        s.task(matrix("first"), order.write(), |_| {})?;
        s.wait(order.read())?;
        s.task(matrix("held"), (), |()| latch.wait())?;
        empty_tasks(s, 2)?;
        thread::sleep(Duration::from_millis(5));
        latch.arrive();
        Ok(())
    });
    let trace = run.unwrap().trace().unwrap();
    let analysis = trace.analyze();
    let [held, next, third] = [1, 2, 3].map(|token| analysis.find_task(token).unwrap());
    assert!(next.dispatched().unwrap() < held.end().unwrap());
    assert!(third.dispatched().unwrap() >= held.finished().unwrap());
}

#[test]
fn a_device_takes_tasks_by_priority() {
    let order = Mutex::new(Vec::new());
    run_graph(&with_chip(Chip::new(1), 1), |g| {
        [0, -1, 5, 0, 2]
            .into_iter()
            .enumerate()
            .try_for_each(|(task, priority)| {
                let order = &order;
                g.task(matrix("ranked").priority(priority), (), move |()| {
                    order.lock().unwrap().push(task)
                })
                .map(drop)
            })
    })
    .unwrap();
    assert_eq!(order.into_inner().unwrap(), [2, 4, 0, 3, 1]);
}

#[test]
fn many_roots_keep_their_order_with_and_without_an_urgent_one() {
    const ROOTS: usize = 300;
    for urgent in [None, Some(ROOTS - 1)] {
        let order = Mutex::new(Vec::new());
        run_graph(&with_chip(Chip::new(1), 1), |g| {
            (0..ROOTS).try_for_each(|task| {
                let (order, priority) = (&order, i32::from(Some(task) == urgent));
                let note = move |()| order.lock().unwrap().push(task);
                g.task(matrix("root").priority(priority), (), note)
                    .map(drop)
            })
        })
        .unwrap();
        let expected = Vec::from_iter(urgent.into_iter().chain(0..ROOTS).take(ROOTS));
        assert_eq!(order.into_inner().unwrap(), expected);
    }
}

/// Notes the name of the thread that each of three kernels runs on.
fn anywhere<'env>(to: &mut impl Submit<'env>, threads: &'env mut [String; 3]) -> Result<(), Error> {
    let (threads, here) = (to.lend(threads), || {
        thread::current().name().unwrap().to_owned()
    });
    let [a, b, c] = [0, 1, 2].map(|i| threads.slice(i..=i).write());
    to.task(matrix("a").or_cpu(), a, move |mut a| a[0] = here())?;
    let kernels = Mixed::new().matrix("b", b, move |_, mut b| b[0] = here());
    to.mixed(
        Task::new("bc").or_cpu(),
        kernels.vector("c", c, move |_, mut c| c[0] = here()),
    )
    .map(drop)
}

#[test]
fn one_function_serves_runtimes_with_and_without_a_chip() {
    for (runtime, has_chip) in [(with_chip(Chip::new(1), 1), true), (runtime(2), false)] {
        for mode in MODES {
            let mut threads = <[String; 3]>::default();
            run_as!(mode, runtime, |to| anywhere(to, &mut threads)).unwrap();
            assert!(
                threads
                    .iter()
                    .all(|name| !name.is_empty() && name.starts_with("laneway-chip") == has_chip)
            );
        }
    }
}

#[test]
fn a_graph_on_the_chip_runs_again_with_no_allocation_per_task() {
    child::alone(|| {
        let (runtime, mut builder) = (with_chip(Chip::new(1), 0), Graph::builder());
        let data = builder.own(laneway::ndarray::Array1::<u32>::zeros(2));
        for _ in 0..2000 {
            let [a, b] = [0, 1].map(|i| data.slice(i..=i).update());
            let kernels =
                Mixed::new()
                    .matrix("m", a, |_, mut a| a += 1)
                    .vector("v", b, |_, mut b| b += 1);
            builder.mixed("both", kernels).unwrap();
        }
        let mut graph = builder.build().unwrap();
        runtime.run(&mut graph).unwrap();
        let usage = allocator::measure(|| drop(runtime.run(&mut graph).unwrap()));
        assert!(usage.allocations < 100, "{usage:?}");
        assert_eq!(graph.view(&data).unwrap().to_vec(), [4000, 4000]);
    });
}
