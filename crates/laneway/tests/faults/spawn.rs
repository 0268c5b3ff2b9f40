//! Spawned jobs share a bounded number of threads, and may await each other.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use laneway::{Error, Runtime};
use pollster::block_on;

use crate::harness::*;
use crate::support::*;

/// For a runtime with fewer workers than this.
const MOST_THREADS: usize = 32;

#[test]
fn a_burst_of_jobs_is_queued_for_a_bounded_number_of_threads() {
    isolated(|| {
        let (runtime, all_spawned) = (runtime(2), Arc::new(Latch::new(1)));
        let jobs = Vec::from_iter((0..200).map(|i| {
            let all_spawned = all_spawned.clone();
            runtime.spawn(move |runtime| {
                all_spawned.wait();
                Ok((thread::current().id(), sum_below(runtime, i + 1)))
            })
        }));
        all_spawned.arrive();
        let (threads, sums): (HashSet<_>, Vec<_>) =
            jobs.into_iter().map(|job| block_on(job).unwrap()).unzip();
        assert_eq!(sums, Vec::from_iter((0..200).map(|i| i * (i + 1) / 2)));
        assert!(threads.len() <= MOST_THREADS, "{} threads", threads.len());
    });
}

#[test]
fn jobs_one_after_another_reuse_threads() {
    isolated(|| {
        let runtime = runtime(2);
        let thread_of_job = |_| block_on(runtime.spawn(|_| Ok(thread::current().id()))).unwrap();
        let threads = HashSet::<_>::from_iter((0..200).map(thread_of_job));
        assert!(threads.len() <= MOST_THREADS, "{} threads", threads.len());
    });
}

/// Runs twice as many jobs as there are threads for them, none before all are queued, and adds up
/// their results.
fn saturate(job: fn(&Runtime) -> Result<usize, Error>) -> usize {
    let (runtime, all_spawned) = (runtime(2), Arc::new(Latch::new(1)));
    let jobs = Vec::from_iter((0..2 * MOST_THREADS).map(|_| {
        let all_spawned = all_spawned.clone();
        runtime.spawn(move |runtime| {
            all_spawned.wait();
            job(runtime)
        })
    }));
    all_spawned.arrive();
    jobs.into_iter().map(|job| block_on(job).unwrap()).sum()
}

#[test]
fn a_job_may_await_a_job_when_every_thread_is_taken() {
    isolated(|| {
        let total = saturate(|runtime| {
            block_on(runtime.spawn(|runtime| block_on(runtime.spawn(|_| Ok(1)))))
        });
        assert_eq!(total, 2 * MOST_THREADS);
    });
}

#[test]
fn a_kernel_may_await_a_job_when_every_thread_is_taken() {
    isolated(|| {
        let total = saturate(|runtime| {
            let run = runtime.stream(|s| {
                let inner = || runtime.spawn(|_| Ok(1));
                let blocking = s.produce("block", (), move |()| Ok(block_on(inner())?))?;
                let polled =
                    s.produce_async("await", (), move |()| async move { Ok(inner().await?) })?;
                s.wait((blocking.read(), polled.read())).map(|(a, b)| a + b)
            });
            Ok(run?.into_output())
        });
        assert_eq!(total, 4 * MOST_THREADS);
    });
}
