//! A device built on the public trait alone, after the pattern of a GPU: it takes programs only,
//! stages their data, picks the core itself, ends jobs out of order and has no clock.

use std::collections::HashMap;
use std::sync::Arc;

use laneway::chip::{Chip, Kernel};
use laneway::device::*;
use laneway::ndarray::{Array3, s};
use laneway::trace::TimeSource;
use laneway::{CoreType, ErrorKind, KernelError, Runtime, Task, bytemuck};

use super::*;
use crate::support::*;

/// `out = in + k`.
struct Add;

impl Program for Add {
    fn core_type(&self) -> CoreType {
        CoreType::Qpu
    }

    fn check(&self, params: &[Param]) -> Result<(), KernelError> {
        match params {
            [
                Param::Tensor(from),
                Param::Tensor(to),
                Param::Scalar(Scalar::U32(_)),
            ] if from.is::<u32>() && from.shape() == to.shape() => Ok(()),
            _ => Err("it takes two like tensors of u32, and a u32".into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    DropsJobs,
    ForgetsRecords,
    IgnoresVersions,
    RecordsTheWrongTime,
}

struct Gpu {
    flaw: Option<Flaw>,
    stagings: Arc<Counter>,
}

struct GpuPort<'d> {
    gpu: &'d Gpu,
    recorders: Vec<Recorder>,
    queue: Vec<Job>,
    /// By tensor and address: the version, and the copy.
    staged: HashMap<(u64, usize), (u64, Vec<u32>)>,
}

impl Device for Gpu {
    fn open<'d>(&'d mut self, setup: &mut Setup<'d>) -> Result<(), KernelError> {
        let core = Core::new(CoreType::Qpu)
            .programs_only()
            .timed_by(TimeSource::Host);
        setup.add_port(&[core; 3], |recorders, _| GpuPort {
            gpu: self,
            recorders,
            queue: Vec::new(),
            staged: HashMap::new(),
        });
        Ok(())
    }
}

impl GpuPort<'_> {
    fn execute(&mut self, job: &mut Job) {
        assert!(job.program::<Add>().is_some());
        let [
            Param::Tensor(from),
            Param::Tensor(to),
            Param::Scalar(Scalar::U32(k)),
        ] = &*job.params()
        else {
            unreachable!("the program has checked them");
        };
        let key = |tensor: &TensorParam| (tensor.tensor_id(), tensor.as_ptr().addr());
        let is_good =
            |version| version == from.version() || self.gpu.flaw == Some(Flaw::IgnoresVersions);
        if !self
            .staged
            .get(&key(from))
            .is_some_and(|(version, _)| is_good(*version))
        {
            let mut copy = vec![0; from.byte_len() / 4];
            job.read(0, bytemuck::cast_slice_mut(&mut copy));
            self.staged.insert(key(from), (from.version(), copy));
            self.gpu.stagings.bump();
        }
        let sums: Vec<u32> = self.staged[&key(from)]
            .1
            .iter()
            .map(|x| x.wrapping_add(*k))
            .collect();
        job.write(1, bytemuck::cast_slice(&sums));
        self.staged.insert(key(to), (to.version(), sums));
    }
}

impl Port for GpuPort<'_> {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        if self.queue.len() < self.recorders.len() {
            self.queue.append(jobs);
        }
    }

    fn poll(&mut self, ended: &mut Vec<Job>) {
        let Some(mut job) = self.queue.pop() else {
            return;
        };
        let start = host_ticks();
        self.execute(&mut job);
        let (core, mut record) = (self.queue.len(), job.record(start, host_ticks()));
        match self.gpu.flaw {
            Some(Flaw::DropsJobs) => return,
            Some(Flaw::ForgetsRecords) => return ended.push(job),
            Some(Flaw::RecordsTheWrongTime) => (record.start, record.end) = (start / 2, start / 2),
            _ => {}
        }
        self.recorders[core].push(record);
        ended.push(job);
    }
}

/// With the chip too, so that tasks have two devices to find.
fn with_gpu(flaw: Option<Flaw>, control_threads: usize) -> (Runtime, Arc<Counter>) {
    let stagings = Arc::<Counter>::default();
    let gpu = Gpu {
        flaw,
        stagings: stagings.clone(),
    };
    let builder = Runtime::builder()
        .workers(2)
        .control_threads(control_threads);
    (
        builder.device(Chip::new(1)).device(gpu).build().unwrap(),
        stagings,
    )
}

#[test]
fn a_device_of_programs_conforms() {
    for control_threads in [0, 1] {
        conformance::check(
            &with_gpu(None, control_threads).0,
            CoreType::Qpu,
            Some(Arc::new(Add)),
        )
        .unwrap();
    }
}

#[test]
fn the_conformance_test_finds_flaws() {
    for (flaw, finding) in [
        (Flaw::DropsJobs, "the device dropped its job"),
        (Flaw::ForgetsRecords, "has records for the blocks []"),
        (
            Flaw::IgnoresVersions,
            "Alternating as a stream at level 0: element",
        ),
        (Flaw::RecordsTheWrongTime, "by the device's clock"),
    ] {
        let result = conformance::check(
            &with_gpu(Some(flaw), 1).0,
            CoreType::Qpu,
            Some(Arc::new(Add)),
        );
        assert_error(result, ErrorKind::Device, finding);
    }
}

#[test]
fn data_is_staged_again_only_when_others_have_written_it() {
    for (control_threads, mode) in [0, 1].into_iter().zip(MODES) {
        let (runtime, stagings) = with_gpu(None, control_threads);
        let (mut x, mut y) = ([1u32; 4], [0u32; 4]);
        run_as!(mode, runtime, |to| {
            let (x, y) = (to.lend(&mut x), to.lend(&mut y));
            for writer in [Task::new("double"), vector("double")] {
                for (from, into) in [(x, y), (x, y), (y, x), (x, y)] {
                    to.call(
                        "add",
                        Call::new(Arc::new(Add))
                            .arg(from.read())
                            .arg(into.write())
                            .arg(1u32),
                    )?;
                }
                to.task(writer, x.update(), |mut x| x *= 2)?;
            }
            to.call(
                "add",
                Call::new(Arc::new(Add))
                    .arg(x.read())
                    .arg(y.write())
                    .arg(1u32),
            )
            .map(drop)
        })
        .unwrap();
        assert_eq!((x, y, stagings.get()), ([16; 4], [17; 4], 3));
    }
}

#[test]
fn what_the_orchestrator_changes_is_staged_again() {
    let (mut x, mut y) = ([1u32], [0u32]);
    let run = with_gpu(None, 1).0.stream(|s| {
        let (x, y) = (s.lend(&mut x), s.lend(&mut y));
        let add = || {
            Call::new(Arc::new(Add))
                .arg(x.read())
                .arg(y.write())
                .arg(1u32)
        };
        s.call("add", add())?;
        s.wait(x.write())?.fill(10);
        s.call("add", add()).map(drop)
    });
    assert_eq!((run.unwrap().task_count(), y), (2, [11]));
}

#[test]
fn a_device_of_programs_refuses_closures_and_a_program_its_arguments() {
    let run = with_gpu(None, 1).0.stream(|s| {
        let closure = s.task(Task::new("closure").on(CoreType::Qpu), (), |()| {});
        assert_error(closure, ErrorKind::NoCore, "runs closures");
        let call = s.call("add", Call::new(Arc::new(Add)).arg(1.0f32));
        assert_error(
            call,
            ErrorKind::NoCore,
            "`add` was refused: it takes two like tensors",
        );
        Ok(())
    });
    assert_eq!(run.unwrap().task_count(), 0);
}

#[test]
fn staging_follows_any_layout_and_leaves_the_gaps() {
    let runtime = with_chip(Chip::new(1), 1);
    let number = Kernel::new(CoreType::Vector, |block, operands| {
        for (position, x) in (0..).zip(operands[0].array::<u32>()?) {
            *x = *x * 1000 + block.index() as u32 * 100 + position;
        }
        Ok(())
    });
    let original = Array3::from_shape_fn((4, 3, 4), |(i, j, k)| (i * 12 + j * 4 + k) as u32);
    for slice in [
        s![.., .., ..],
        s![..;-1, 1.., ..],
        s![1.., ..;2, ..;-3],
        s![..1, .., 1..2],
        s![.., ..0, ..],
    ] {
        let (mut data, mut expected) = (original.clone(), original.clone());
        let run = runtime.stream(|s| {
            let part = s.lend(data.slice_mut(slice)).update().split(0);
            s.call("number", Call::new(number.clone()).arg(part).blocks(2))
                .map(drop)
        });
        run.unwrap();
        let part = expected.slice_mut(slice);
        let half = part.dim().0.div_ceil(2);
        let halves: [_; 2] = part.split_at(laneway::ndarray::Axis(0), half).into();
        for (block, half) in (0..).zip(halves) {
            (0..)
                .zip(half)
                .for_each(|(position, x)| *x = *x * 1000 + block * 100 + position);
        }
        assert_eq!(data, expected);
    }
}
