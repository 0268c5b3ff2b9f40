//! A job, from loading it to reading its results.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use laneway::{CancelToken, Submit};
use laneway_kernels::builtin::Target;
use laneway_npy::Array;

use crate::entry::Entry;
use crate::loader::Loader;
use crate::memory::Budget;
use crate::plan::Plan;
use crate::submit::{self, Context};
use crate::syntax::Source;

/// A job whose arrays have been read, and whose tasks have all been checked.
pub struct Job {
    context: Context,
    /// One for each of the plan's tensors.
    arrays: Vec<Array>,
    files: Vec<PathBuf>,
    warnings: Vec<String>,
    left_on_cpu: BTreeSet<String>,
}

/// One of a job's tensors.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Tensor<'a> {
    /// Its name in the job.
    pub name: &'a str,
    /// Its contents.
    pub array: &'a Array,
    /// Whether the job asks for it to be saved.
    pub is_output: bool,
    /// Whether every task that writes to it has succeeded since the job was last submitted.
    pub is_complete: bool,
}

/// Why a job cannot be loaded. Its text gives the place and the cause, and shows the line.
///
/// The text quotes the job as it is, so escape it for a terminal if the job is a stranger's.
#[derive(Clone, Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl Job {
    /// Reads and checks a job, and loads its arrays and QPU kernels.
    ///
    /// # Errors
    /// If the job has a mistake, is too large, or names a shared library.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path.as_ref(), false)
    }

    /// As [`load`](Self::load), and also loads the shared libraries that the job names.
    ///
    /// # Errors
    /// If the job has a mistake, or is too large.
    ///
    /// # Safety
    /// Those libraries run inside this process. Their initialisers must be sound, and their kernels
    /// must take the `params` that the job declares and keep the rules in `laneway_kernel.h`.
    pub unsafe fn load_trusted(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path.as_ref(), true)
    }

    fn load_with(path: &Path, trusts_libraries: bool) -> Result<Self, Error> {
        let budget = Budget::now();
        let unreadable = |cause| Error(format!("cannot read {}: {cause:#}", path.display()));
        let source = Source::read(path, budget).map_err(unreadable)?;
        (budget.check("this job", source.footprint(budget.bytes())))
            .map_err(|cause| unreadable(anyhow!("{cause}; write like tasks as one, with `for`")))?;
        let mut loader = Loader {
            source: &source,
            trusts_libraries,
            files: vec![path.into()],
            warnings: Vec::new(),
        };
        let (plan, arrays) = (source.parse())
            .and_then(|root| Plan::load(&root, &mut loader))
            .map_err(|fault| Error(source.explain(fault)))?;
        plan.check().map_err(|fault| Error(source.explain(fault)))?;
        Ok(Self {
            files: loader.files,
            warnings: loader.warnings,
            context: Context {
                source,
                plan,
                cancel: CancelToken::new(),
            },
            arrays,
            left_on_cpu: BTreeSet::new(),
        })
    }

    /// Every file that it was read from: its own, arrays, libraries, and kernels with their includes.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What was odd about those files.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// How many tasks it has.
    pub fn tasks(&self) -> u64 {
        self.context.plan.entries.iter().map(Entry::tasks).sum()
    }

    /// Whether some task runs on `target` whatever the job is submitted to. The runtime then needs
    /// that device.
    pub fn needs(&self, target: Target) -> bool {
        (self.context.plan.entries.iter()).any(|entry| entry.target == Some(target))
    }

    /// About the most memory that its tasks take as a graph.
    pub fn graph_bytes(&self) -> u64 {
        self.context.plan.graph_bytes()
    }

    /// A token for [`RunOptions::cancel_token`](laneway::RunOptions::cancel_token), which also
    /// stops a `spin` that is under way.
    pub fn cancel_token(&self) -> CancelToken {
        self.context.cancel.clone()
    }

    /// Lends the tensors to a stream or a graph, and submits the tasks: to `target`, but for those
    /// that name their own device.
    ///
    /// # Errors
    /// If the runtime refuses a task, as when it lacks the device.
    pub fn submit<'env>(
        &'env mut self,
        s: &mut impl Submit<'env>,
        target: Target,
    ) -> Result<(), laneway::Error> {
        self.left_on_cpu.clear();
        submit::all(
            s,
            &self.context,
            &mut self.arrays,
            target,
            &mut self.left_on_cpu,
        )
    }

    /// Each kernel that was meant for the QPUs and was submitted to the CPU, with the reason.
    pub fn left_on_cpu(&self) -> impl Iterator<Item = &str> {
        self.left_on_cpu.iter().map(String::as_str)
    }

    /// Its tensors, in the file's order.
    pub fn tensors(&self) -> impl Iterator<Item = Tensor<'_>> {
        let plan = &self.context.plan;
        let mut complete = vec![true; self.arrays.len()];
        let unfinished = plan.entries.iter().filter(|entry| !entry.has_succeeded());
        for tensor in unfinished.flat_map(Entry::written) {
            complete[tensor] = false;
        }
        let tensors = plan.tensors.iter().zip(&self.arrays).zip(complete);
        tensors.map(|((declaration, array), is_complete)| Tensor {
            name: &declaration.name,
            array,
            is_output: declaration.output,
            is_complete,
        })
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("path", &self.context.source.path)
            .field("tasks", &self.tasks())
            .finish_non_exhaustive()
    }
}
