//! Job files: tensors, kernels and tasks, written in TOML or JSON.
//!
//! A [`Job`] has been checked through and through before any task runs. Its loops are never
//! unrolled in memory: they are walked once to check each task, and again to submit it.

#![allow(clippy::disallowed_methods)]

mod call;
mod entry;
mod kernel;
mod qpu;
mod submit;
mod syntax;
mod tensor;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::npy::Array;
use entry::Entry;
use kernel::Kernels;
use syntax::{Fault, MAX_TASKS, Node, Source};
pub use tensor::Declaration;
use tensor::Tensors;

/// What a kernel in a shared library is compiled against.
pub const C_HEADER: &str = include_str!("../../include/laneway_kernel.h");

/// A job, ready to run.
pub struct Job {
    plan: Plan,
    /// One for each of the plan's tensors.
    arrays: Vec<Array>,
    placement: qpu::Placement,
    files: Vec<PathBuf>,
}

/// Everything about a job but its data.
struct Plan {
    source: Source,
    tensors: Tensors,
    entries: Vec<Entry>,
}

impl Job {
    /// Reads and checks a job, and loads its arrays and shared libraries.
    pub fn load(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        let (mut arrays, mut blocks) = (Vec::new(), 0);
        let mut check = || -> Result<_, Fault> {
            let root = source.parse()?;
            let [tensors, kernels, list] = root.fields(["tensors", "kernels", "tasks"])?;
            if tensors.or(list).is_none() {
                return Err(root.fault("this job has no tensors and no tasks"));
            }
            let tensors = Tensors::load(tensors, &source, &mut arrays)?;
            let kernels = Kernels::load(kernels, &source)?;
            let entries = entry::parse_all(list.map_or(&[], Node::items), &tensors, &kernels)?;
            for entry in &entries {
                blocks += entry.total_blocks();
                if blocks > MAX_TASKS {
                    return Err(entry
                        .span
                        .fault(format_args!("the job has over {MAX_TASKS} tasks")));
                }
                entry.check(&tensors)?;
            }
            Ok((tensors, entries))
        };
        let (tensors, entries) = check().map_err(|fault| source.explain(fault))?;
        Ok(Self {
            files: source.files.take(),
            plan: Plan {
                source,
                tensors,
                entries,
            },
            arrays,
            placement: qpu::Placement::default(),
        })
    }

    /// Every file that it was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    pub fn tensors(&self) -> impl Iterator<Item = (&Declaration, &Array)> {
        self.plan.tensors.iter().zip(&self.arrays)
    }
}
