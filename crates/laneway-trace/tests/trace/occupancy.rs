//! How occupied the cores were while a task waited, against a plain sum.

use laneway_trace::Mode;

use crate::script::{Script, US};

#[test]
fn occupancy_is_the_share_of_the_wait_that_kernels_cover() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let lanes = rng.u32(1..9);
        let mut script = Script::new(Mode::Graph, lanes);
        let (mut free, mut spans) = (vec![0; lanes as usize], Vec::<(u64, u64)>::new());
        for task in 0..60 {
            let lane = rng.u32(..lanes);
            let producer = (task > 0).then(|| rng.usize(..task));
            let ready = producer.map_or(0, |producer| spans[producer].1);
            // Gaps this long are not taken for the cost of scheduling.
            let gap = producer.map_or(0, |_| rng.u64(1..4) * 100 * US);
            let start = free[lane as usize].max(ready) + gap;
            let len = rng.u64(1..9) * 100 * US;
            script.task("k", None).after(producer.map(|p| p as u64));
            script.ran(lane, start, len);
            free[lane as usize] = start + len;
            spans.push((start, start + len));
        }

        let trace = script.finish();
        let analysis = trace.analyze();
        for (task, &(start, _)) in analysis.tasks().zip(&spans).skip(1) {
            let story = analysis.explain(task);
            let ready = story.ready.0;
            let overlap = |&(from, to): &(u64, u64)| to.min(start).saturating_sub(from.max(ready));
            let busy: u64 = spans.iter().map(overlap).sum();
            let expected = busy as f64 / (u64::from(lanes) * (start - ready)) as f64;
            assert!((story.cores_busy - expected).abs() < 1e-4, "{task}");
        }
    }
}
