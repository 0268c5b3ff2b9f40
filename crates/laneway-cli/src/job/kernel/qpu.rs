//! A job's own QPU kernels, and the QPU versions of the built-in ones.

use std::sync::Arc;

use anyhow::{Result, ensure};
use laneway_kernels::qpu::{self, Number};
use laneway_qpu::Program;
use laneway_qpu::device::{self, KernelBuilder};

use super::{Access, Builtin, Param};
use crate::job::call::{Call, Region};
use crate::job::syntax::{Fault, Node, Source, unknown};
use crate::npy::Dtype;

const PARAMS: [&str; 13] = [
    "in",
    "out",
    "inout",
    "f32",
    "i32",
    "u32",
    "qpu",
    "in:pitch",
    "out:pitch",
    "inout:pitch",
    "in:split",
    "out:split",
    "inout:split",
];

pub struct Qpu {
    pub name: String,
    /// Those that a task has arguments for.
    pub params: Vec<Param>,
    pub usage: String,
    pub kernel: Arc<device::Kernel>,
}

impl Qpu {
    pub fn load(name: &str, node: &Node, source: &Source) -> Result<Self, Fault> {
        let [file, listed, vpm_rows, semaphores, qpus] =
            node.fields(["qpu", "params", "vpm_rows", "semaphores", "qpus"])?;
        let missing = |key| node.fault(format_args!("kernel `{name}` has no `{key}`"));
        let file = file.ok_or_else(|| missing("qpu"))?;
        let (mut params, mut usage, mut declared) = (Vec::new(), Vec::new(), Vec::new());
        for node in listed.ok_or_else(|| missing("params"))?.items() {
            let text = node.text()?;
            let (param, uniform) =
                parse_param(text).ok_or_else(|| node.fault(unknown("parameter", text, PARAMS)))?;
            params.extend(param);
            usage.extend(param.map(|_| text));
            declared.push(uniform);
        }

        let program = Program::load(source.resolve(file.text()?));
        let program = program
            .map_err(|errors| file.fault(format_args!("cannot load the kernel:\n{errors}")))?;
        for included in program.sources() {
            source.files.push(included.path().into());
        }
        (source.files).push(Program::map_path(source.resolve(file.text()?)));
        let mut builder = device::Kernel::builder(program).params(declared);
        for (node, declare) in [
            (vpm_rows, KernelBuilder::vpm_rows as fn(_, _) -> _),
            (semaphores, KernelBuilder::semaphores),
            (qpus, KernelBuilder::qpus),
        ] {
            if let Some(node) = node {
                builder = declare(builder, node.count()?.try_into().unwrap_or(u32::MAX));
            }
        }
        Ok(Self {
            name: name.into(),
            params,
            usage: usage.join(", "),
            kernel: builder.build().map_err(|cause| file.fault(cause))?,
        })
    }

    pub fn check_type(&self, tensor: &str, dtype: Dtype) -> Result<()> {
        ensure!(
            dtype != Dtype::F64,
            "`{}` runs on QPUs, which have no f64, but `{tensor}` is f64",
            self.name
        );
        Ok(())
    }
}

fn parse_param(text: &str) -> Option<(Option<Param>, device::Param)> {
    let (kind, layout) = PARAMS
        .contains(&text)
        .then(|| text.split_once(':').unwrap_or((text, "")))?;
    // What a kernel leaves of an `out` keeps its value, as on the CPU.
    let (ours, access) = match kind {
        "in" => (Access::In, device::Access::Read),
        "out" => (Access::Out, device::Access::Update),
        "inout" => (Access::InOut, device::Access::Update),
        "qpu" => return Some((None, device::Param::CopyIndex)),
        _ => {
            return Some((
                Some(Param::Scalar(kind.parse().ok()?)),
                device::Param::Scalar,
            ));
        }
    };
    let uniform = match layout {
        "pitch" => device::Param::Pitched {
            access,
            max_pitch: u32::MAX,
        },
        "split" => device::Param::Split(access),
        _ => device::Param::Dense(access),
    };
    Some((Some(Param::Tensor(ours)), uniform))
}

/// The QPU version of a built-in for these arguments, or why there is none.
pub fn version_of(
    builtin: &Builtin,
    dtype: Option<Dtype>,
    call: &Call,
    blocks: u32,
) -> Result<&'static qpu::Kernel, String> {
    let name = builtin.name;
    let kernel = match dtype {
        Some(Dtype::F32) => qpu::find(name, Number::F32),
        Some(Dtype::I32 | Dtype::U32) => qpu::find(name, Number::Int),
        Some(Dtype::F64) | None => None,
    };
    let kernel = kernel.ok_or_else(|| match dtype {
        Some(dtype) => format!("{name} on {dtype}, which has no QPU version"),
        None => format!("{name}, which has no QPU version"),
    })?;
    let shapes: Vec<_> = call.regions.iter().map(Region::shape).collect();
    let shapes: Vec<_> = shapes.iter().map(|shape| &shape.0[..]).collect();
    let rows = shapes.last().and_then(|out| out.first()).unwrap_or(&1);
    if kernel.check_shapes(&shapes).is_err() || *rows < blocks as usize {
        return Err(format!(
            "{name}, where a block is empty or too large for its QPU version"
        ));
    }
    Ok(kernel)
}
