//! Submitting, rings and waiting.

use laneway::ndarray::Array2;
use laneway::{Error, ErrorKind, RunOptions, Task};

use crate::support::*;

#[test]
fn tasks_run_while_the_orchestrator_is_still_at_work() {
    let ran = Latch::new(1);
    let run = runtime(2).stream(|s| {
        s.task("early", (), |()| ran.arrive())?;
        ran.wait();
        Ok(())
    });
    assert_eq!(run.unwrap().task_count(), 1);
}

#[test]
fn column_strips_and_readers_run_at_once() {
    let (mut grid, mut shared, all) = (Array2::<u8>::zeros((2, 3)), 1, Latch::new(3));
    let run = runtime(3).stream(|s| {
        let (grid, shared, all) = (s.lend(&mut grid), s.lend_value(&mut shared), &all);
        for column in 0..3 {
            let args = (shared.read(), grid.slice((.., column..=column)).write());
            s.task("strip", args, move |(shared, mut strip)| {
                all.meet();
                strip.fill(shared + column as u8);
            })?;
        }
        Ok(())
    });
    run.unwrap();
    assert_eq!(grid.as_slice().unwrap(), [1, 2, 3, 1, 2, 3]);
}

#[test]
fn one_long_task_never_stops_submission() {
    let (started, rest_done, mut total) = (Latch::new(2), Latch::new(1), 0);
    let run = runtime_with(2, RunOptions::new().ring_size(2)).stream(|s| {
        s.task("long", (), |()| {
            started.meet();
            rest_done.wait();
        })?;
        started.meet();
        count_up(s, &mut total, 100)?;
        rest_done.arrive();
        Ok(())
    });
    assert_eq!((run.unwrap().task_count(), total), (101, 100));
}

#[test]
fn the_orchestrator_runs_tasks_when_the_ring_is_full() {
    let ended = Counter::default();
    let run = runtime_with(1, RunOptions::new().ring_size(4)).stream(|s| {
        for submitted in 1..=50 {
            s.task("step", (), |()| ended.bump())?;
            assert!(submitted - ended.get() <= 4);
        }
        Ok(())
    });
    assert_eq!((run.unwrap().task_count(), ended.get()), (50, 50));
}

#[test]
fn a_token_is_the_scope_depth_and_a_local_id() {
    let mut ids = Vec::new();
    let run = runtime_with(1, RunOptions::new().ring_size(1)).stream(|s| {
        for _ in 0..2 {
            ids.push(s.task("outer", (), |()| {})?);
            ids.push(s.scope(|s| s.task("inner", (), |()| {}))?);
            ids.push(s.scope(|s| s.scope(|s| s.task("innermost", (), |()| {})))?);
        }
        Ok(())
    });
    run.unwrap();
    let tokens: Vec<_> = ids.iter().map(|id| id.token()).collect();
    assert_eq!(tokens, [0, 1 << 32, 2 << 32, 1, 1 << 32 | 1, 2 << 32 | 1]);
}

#[test]
fn a_task_can_follow_hundreds_of_others() {
    let ended = Counter::default();
    let run = runtime(1).stream(|s| {
        let early = (0..300).map(|_| s.task("early", (), |()| ended.bump()));
        let early = early.collect::<Result<Vec<_>, _>>()?;
        let last = Task::new("last").after(&early).priority(1);
        s.task(last, (), |()| assert_eq!(ended.get(), 300))
            .map(drop)
    });
    assert_eq!(run.unwrap().task_count(), 301);
}

#[test]
fn waiting_for_a_region_waits_for_nothing_else() {
    let (mut data, started, seen) = ([0, 0], Latch::new(2), Latch::new(1));
    let run = runtime(2).stream(|s| {
        let data = s.lend(&mut data);
        s.task("slow", data.slice(..1).write(), |mut first| {
            started.meet();
            seen.wait();
            first.fill(1);
        })?;
        started.meet();
        s.task("quick", data.slice(1..).write(), |mut last| last.fill(2))?;
        assert_eq!(s.wait(data.slice(1..).read())?[0], 2);
        seen.arrive();
        assert_eq!(s.wait(data.read())?.to_vec(), [1, 2]);
        Ok(())
    });
    run.unwrap();
}

#[test]
fn waiting_to_write_waits_for_readers_too() {
    let (mut value, mut copy) = (1, 0);
    let run = runtime(1).stream(|s| {
        let (value, copy) = (s.lend_value(&mut value), s.lend_value(&mut copy));
        s.task("copy", (value.read(), copy.write()), |(from, to)| {
            *to = *from
        })?;
        *s.wait(value.write())? = 2;
        Ok(())
    });
    run.unwrap();
    assert_eq!((value, copy), (2, 1));
}

#[test]
fn the_orchestrators_own_error_comes_back_with_the_failures() {
    let result = runtime(1).stream(|s| {
        s.task("bad", (), |()| fail())?;
        Err::<(), _>(Error::other(std::fmt::Error))
    });
    let error = assert_error(result, ErrorKind::Other, &std::fmt::Error.to_string());
    assert!(error.downcast_ref::<std::fmt::Error>().is_some());
    assert_eq!(error.failures()[0].task().kernel(), "bad");
}
