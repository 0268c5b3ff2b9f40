//! A job's own QPU kernels.

use std::sync::Arc;

use laneway_kernels::builtin::Access;
use laneway_qpu::Program;
use laneway_qpu::device::{self, Kernel, KernelBuilder};

use super::param::Param;
use crate::loader::Loader;
use crate::syntax::{Fault, Node, unknown};

#[rustfmt::skip]
const PARAMS: [&str; 13] = [
    "in", "out", "inout", "f32", "i32", "u32", "qpu",
    "in:pitch", "out:pitch", "inout:pitch", "in:split", "out:split", "inout:split",
];

/// The parameters that a task has arguments for, each as the job spells it.
type Params<'a> = Vec<(Param, &'a str)>;

/// `declarations` are the values of `vpm_rows`, `semaphores` and `qpus`.
pub fn load<'a>(
    file: &Node,
    listed: &'a [Node],
    declarations: [Option<&Node>; 3],
    loader: &mut Loader,
) -> Result<(Params<'a>, Arc<Kernel>), Fault> {
    let (mut params, mut uniforms) = (Vec::new(), Vec::new());
    for node in listed {
        let text = node.text()?;
        let (param, uniform) =
            parse_param(text).ok_or_else(|| node.fault(unknown("parameter", text, PARAMS)))?;
        params.extend(param.map(|param| (param, text)));
        uniforms.push(uniform);
    }

    let path = loader.path(file)?;
    let program = Program::load(&path)
        .map_err(|errors| file.fault(format_args!("cannot load the kernel:\n{errors}")))?;
    let sources = program.sources().map(|source| source.path().to_owned());
    let others = sources.chain([Program::map_path(&path)]);
    (loader.files).extend(others.filter(|other| *other != path && other.is_file()));

    let mut builder = Kernel::builder(program).params(uniforms);
    let setters = [
        KernelBuilder::vpm_rows,
        KernelBuilder::semaphores,
        KernelBuilder::qpus,
    ];
    for (node, declare) in declarations.into_iter().zip(setters) {
        if let Some(node) = node {
            builder = declare(builder, node.count()?.try_into().unwrap_or(u32::MAX));
        }
    }
    Ok((params, builder.build().map_err(|cause| file.fault(cause))?))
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
