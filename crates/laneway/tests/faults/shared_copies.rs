//! `Reduce::shared` trades a fixed order for copies that tasks reuse.

use laneway::reduce::Sum;

use crate::harness::*;
use crate::support::allocator::measure;
use crate::support::*;

#[test]
fn tasks_that_share_copies_make_about_one_per_worker() {
    const WORKERS: usize = 3;
    isolated(|| {
        for mode in MODES {
            let (runtime, fresh) = (runtime(WORKERS), &Counter::default());
            let mut bins = vec![0_u64; 32 * KIB];
            let usage = measure(|| {
                run_as!(mode, runtime, |to| {
                    let bins = to.lend(&mut bins);
                    (1..=500).try_for_each(|i| {
                        let count = to.task("count", bins.reduce(Sum).shared(), move |mut bins| {
                            if bins[0] == 0 {
                                fresh.bump();
                            }
                            bins[0] += 1;
                            bins[i] += i as u64;
                        });
                        count.map(drop)
                    })
                })
                .unwrap();
            });
            assert_eq!(bins[0], 500);
            assert!(bins[1..=500].iter().copied().eq(1..=500));
            assert!(fresh.get() <= 2 * WORKERS, "{} copies", fresh.get());
            assert!(usage.peak < 4 * MIB, "{usage:?}");
        }
    });
}
