//! A job's tasks for the QPUs.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use laneway::device::{self, Argument};
use laneway::{Error, Submit, Task, TaskId};

use super::Plan;
use super::call::{Call, Region};
use super::entry::Entry;
use super::kernel::{Kernel, Param, qpu_version_of};
use super::submit::{Lent, Typed, access};
use crate::npy::Dtype;
use crate::run::Device;

/// What has gone to the QPUs, and what could not.
#[derive(Default)]
pub struct Placement {
    pub left_on_cpu: BTreeSet<String>,
}

impl Placement {
    /// Submits a task of the entry at `index`, if it is for the QPUs and they can run it.
    pub fn submit<'env>(
        &mut self,
        s: &mut impl Submit<'env>,
        (plan, index): (&Plan, usize),
        task: Task,
        lent: &[Lent],
        call: &Call,
        default: Device,
    ) -> Result<Option<TaskId>, Error> {
        let entry = &plan.entries[index];
        let dtype = (call.regions.first()).map(|region| plan.tensors[region.tensor].dtype);
        let program = match &entry.kernel {
            Kernel::Qpu(own) => Ok((&own.kernel, &own.params[..])),
            _ if entry.device.unwrap_or(default) != Device::Qpu => return Ok(None),
            Kernel::Builtin(builtin) => qpu_version_of(builtin, dtype, call, entry.blocks)
                .map(|kernel| (kernel.loaded(), builtin.params)),
            Kernel::Native(native) => Err(format!("{}, which is native code", native.name)),
        };
        let (program, params) = match program {
            Ok(found) => found,
            Err(reason) => {
                self.left_on_cpu.insert(reason);
                return Ok(None);
            }
        };
        let (mut regions, mut scalars) = (call.regions.iter().enumerate(), call.scalars.iter());
        let arguments = params.iter().filter_map(|param| {
            // The only argument that may be left out is a factor.
            let mut scalar = |dtype| scalar(dtype, *scalars.next().unwrap_or(&1.0));
            match *param {
                Param::Tensor(_) => (regions.next())
                    .map(|(position, region)| tensor(region, lent, splits(entry, position))),
                Param::Scalar(dtype) => Some(scalar(dtype)),
                Param::Element => dtype.map(scalar),
            }
        });
        let counters = entry
            .written()
            .map(|at| plan.tensors[at].writes_left.clone());
        let counters: Vec<_> = counters.collect();
        let program = program.on_success(move || {
            for counter in &counters {
                counter.fetch_sub(1, Ordering::Relaxed);
            }
        });
        let program = arguments.fold(device::Call::new(program), device::Call::arg);
        let id = s.call(task, program.blocks(entry.blocks as usize))?;
        Ok(Some(id))
    }
}

fn splits(entry: &Entry, position: usize) -> bool {
    matches!(entry.kernel, Kernel::Builtin(builtin) if entry.blocks > 1 && builtin.splits(position))
}

fn scalar(dtype: Dtype, value: f64) -> Argument {
    match dtype {
        Dtype::F32 => (value as f32).into(),
        Dtype::F64 => value.into(),
        Dtype::I32 => (value as i32).into(),
        Dtype::U32 => (value as u32).into(),
    }
}

fn tensor(region: &Region, lent: &[Lent], splits: bool) -> Argument {
    fn typed<T: Typed + bytemuck::Pod>(region: &Region, lent: &[Lent], splits: bool) -> Argument {
        match access::<T>(region, lent) {
            (Some(read), _) if splits => read.split(0).into(),
            (Some(read), _) => read.into(),
            (_, Some(written)) if splits => written.split(0).into(),
            (_, written) => written.expect("the tensor has this type").into(),
        }
    }
    match lent[region.tensor] {
        Lent::F32(_) => typed::<f32>(region, lent, splits),
        Lent::F64(_) => typed::<f64>(region, lent, splits),
        Lent::I32(_) => typed::<i32>(region, lent, splits),
        Lent::U32(_) => typed::<u32>(region, lent, splits),
    }
}
