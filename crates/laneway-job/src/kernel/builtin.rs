//! Checks a job's calls of the built-in kernels against their definitions.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use laneway_kernels::builtin::{Builtin, Scalar};
use laneway_kernels::qpu::{self, Number};
use laneway_npy::Dtype;

use super::param::Param;
use crate::call::Call;
use crate::element::with_type;

pub fn params(builtin: &Builtin) -> Vec<Param> {
    let scalar = builtin.signature.scalar.map(|scalar| match scalar {
        Scalar::Microseconds => Param::Scalar(Dtype::F64),
        _ => Param::Element,
    });
    let tensors = builtin.signature.tensors.iter();
    (tensors
        .map(|&(_, access)| Param::Tensor(access))
        .chain(scalar))
    .collect()
}

fn takes(builtin: &Builtin, dtype: Dtype) -> bool {
    (dtype != Dtype::Bool || !builtin.signature.is_arithmetic)
        && with_type!(dtype, T => builtin.cpu::<T>().is_some())
}

pub fn check_type(builtin: &Builtin, tensor: &str, dtype: Dtype, first: Dtype) -> Result<()> {
    let name = builtin.signature.name;
    ensure!(
        dtype == first,
        "`{name}` needs tensors of one type, but its first is {first} and `{tensor}` is {dtype}"
    );
    if takes(builtin, dtype) {
        return Ok(());
    }
    let types = Dtype::ALL.iter().filter(|&&dtype| takes(builtin, dtype));
    let types: Vec<_> = types.map(|dtype| dtype.name()).collect();
    let (last, others) = types.split_last().expect("every kernel takes some type");
    let others = others.join(", ");
    bail!("`{name}` needs {others} or {last}, but `{tensor}` is {dtype}")
}

pub fn check(builtin: &Builtin, call: &Call, blocks: u32) -> Result<()> {
    let (signature, name) = (&builtin.signature, builtin.signature.name);
    if signature.scalar == Some(Scalar::Microseconds) {
        let time = call.scalars[0].get::<f64>();
        ensure!(
            Duration::try_from_secs_f64(time / 1e6).is_ok(),
            "`{name}` cannot stay busy for {time:?} microseconds"
        );
    }
    call.with_shapes(|shapes| {
        if let Err(rule) = signature.check_shapes(shapes) {
            let found = signature.tensors.iter().zip(shapes);
            let found = found.map(|((param, _), shape)| format!("{param} is {shape:?}"));
            let found = found.collect::<Vec<_>>().join(", ");
            bail!("`{name}` needs {rule}, but {found}");
        }
        ensure!(
            blocks == 1 || signature.can_split(shapes.last().map_or(0, |out| out.len())),
            "`{name}` cannot split into `blocks`: its output has no independent rows"
        );
        Ok(())
    })
}

/// The kernel's form for the QPUs with these arguments, or why it stays on the CPU.
pub fn qpu_form(
    builtin: &Builtin,
    call: &Call,
    blocks: u32,
) -> Result<&'static qpu::Kernel, String> {
    let (name, dtype) = (builtin.signature.name, call.dtype());
    let form = match dtype {
        _ if call.regions.is_empty() => return Err(format!("{name}, which has no QPU version")),
        Dtype::F32 => builtin.qpu(Number::F32),
        Dtype::I32 | Dtype::U32 => builtin.qpu(Number::Int),
        _ => None,
    };
    let form = form.ok_or_else(|| format!("{name} on {dtype}, which has no QPU version"))?;
    call.with_shapes(|shapes| {
        let rows = shapes.last().and_then(|out| out.first()).unwrap_or(&1);
        if form.check_shapes(shapes).is_err() || *rows < blocks as usize {
            Err(format!(
                "{name}, where a block is empty or too large for its QPU version"
            ))
        } else if !form.is_accurate_for(shapes) {
            Err(format!(
                "{name}, where sums are too long for the QPUs to round well"
            ))
        } else {
            Ok(form)
        }
    })
}
