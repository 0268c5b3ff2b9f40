//! Buffers that stay in GPU memory between runs.

use laneway::ndarray::{Array1, s};
use laneway::{Buffer, Graph};

use super::*;

fn traffic(qpus: &Qpus) -> (u64, u64) {
    let stats = qpus.stats();
    (stats.bytes_in, stats.bytes_out)
}

/// `add`, whose inputs are not read back.
fn trusted_add() -> Arc<Kernel> {
    let builder = kernel(&format!(".set BESIDE, 1\n{}", include_str!("add.qasm")));
    builder.vpm_rows(1).trusted().build().unwrap()
}

fn replace(kernel: &Arc<Kernel>, from: Tensor<u32, Ix1>, to: Tensor<u32, Ix1>, k: u32) -> Call {
    let call = Call::new(kernel.clone()).arg(from.read());
    call.arg(to.discard()).arg(k)
}

#[test]
fn a_buffer_is_copied_once_each_way_over_many_runs() {
    for qpus in both(emulator()) {
        let (runtime, add) = (runtime(&qpus), trusted_add());
        let mut data = Buffer::from(Array1::<u32>::ones(32));
        for _ in 0..10 {
            let run = runtime.stream(|s| {
                let data = s.lend(&mut data);
                let (x, y) = (data.slice(..16), data.slice(16..));
                s.call("there", replace(&add, x, y, 1))?;
                s.call("back", replace(&add, y, x, 2))
            });
            run.unwrap();
        }
        assert_eq!(traffic(&qpus), (64, 0));
        drop(runtime);
        let data = data.into_array().unwrap();
        assert_eq!((data[0], data[31], traffic(&qpus)), (31, 29, (64, 128)));
    }
}

#[test]
fn a_write_keeps_what_the_kernel_leaves_alone() {
    let (runtime, from, mut to) = (runtime(&qpus()), [1u32; 16], [7u32; 20]);
    let run = runtime.stream(|s| {
        let (from, to) = (s.lend(&from), s.lend(&mut to));
        s.call("the first 16", sum(&add(true), from, to, 1))
    });
    run.unwrap();
    assert_eq!(to[15..], [2, 7, 7, 7, 7]);
}

#[test]
fn a_fault_loses_no_results_that_only_the_qpus_have() {
    let (qpus, add) = (qpus(), trusted_add());
    let (runtime, mut data) = (runtime(&qpus), Buffer::from(Array1::<u32>::ones(32)));
    let run = runtime.stream(|s| {
        let data = s.lend(&mut data);
        s.call("add", replace(&add, data.slice(..16), data.slice(16..), 4))
    });
    run.unwrap();
    let error = run_one(&runtime, kernel(&format!("sacq -, 7{END}"))).unwrap_err();
    assert_mentions(error, &["deadlock"]);

    // This kernel stores to an input of which the host has no copy yet.
    let read = Param::Dense(Access::Read);
    let stray = kernel(&format!(".set BESIDE, 0\n{}", include_str!("add.qasm")));
    let stray = stray.params([read, read, Param::Scalar]).build().unwrap();
    assert_eq!(traffic(&qpus).1, 0);
    let run = runtime.stream(|s| {
        let data = s.lend(&data);
        let call = Call::new(stray).arg(data.slice(..16).read());
        s.call("stray", call.arg(data.slice(16..).read()).arg(50u32))
    });
    assert_mentions(run.unwrap_err(), &["argument 2 is declared as an"]);
    assert_eq!(data.view().unwrap().to_vec(), [[1; 16], [5; 16]].concat());
}

#[test]
fn random_programs_on_more_data_than_fits_give_the_results_of_the_cpu() {
    // Each argument has this many words, of which the kernel takes the first 16.
    const PART: usize = 40_000;
    const PARTS: usize = 10;
    let (kernels, mut bytes_out) = ([trusted_add(), add(true)], 0);
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let qpus = &both(emulator().memory(1 << 20))[seed as usize % 2];
        let (runtime, mut expected) = (runtime(qpus), Array1::from_iter(0..(PARTS * PART) as u32));
        let mut data = Buffer::from(expected.clone());
        for _ in 0..3 {
            let (mut graph, mut steps) = (Graph::builder(), Vec::new());
            let handle = graph.lend(&mut data);
            for _ in 0..15 {
                let (from, k) = (random.usize(..PARTS), random.u32(..100));
                let to = (from + random.usize(1..PARTS)) % PARTS;
                steps.push((from * PART, to * PART, k));
                let [from, to] = [from, to].map(|n| handle.slice(n * PART..(n + 1) * PART));
                let added = match kernels.get(random.usize(..3)) {
                    Some(kernel) => graph.call("add", sum(kernel, from, to, k)),
                    None => graph.task("add", (from.read(), to.write()), move |(from, mut to)| {
                        (0..16).for_each(|i| to[i] = from[i] + k);
                    }),
                };
                added.unwrap();
            }
            runtime.run(&mut graph.build().unwrap()).unwrap();
            for (from, to, k) in steps {
                let sums = &expected.slice(s![from..from + 16]) + k;
                expected.slice_mut(s![to..to + 16]).assign(&sums);
            }
        }
        bytes_out += traffic(qpus).1;
        assert!(data.into_array().unwrap() == expected, "seed {seed}");
    }
    assert!(bytes_out > 0);
}

#[test]
fn runtimes_take_turns_on_one_set_of_qpus() {
    let qpus = qpus();
    let runs = || {
        let runtime = runtime(&qpus);
        (0..20).for_each(|_| assert_works(&runtime));
    };
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(runs))));
    assert_eq!(qpus.stats().tasks, 40);
}
