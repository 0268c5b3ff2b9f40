//! A task's kernels on their way to a front end.

use std::borrow::Cow;

use laneway_trace::AccessMode;
use smallvec::{SmallVec, smallvec};

use super::body::{Exclusive, Shared};
use super::each::Each;
use super::future::Awaiting;
use super::{Body, Class, Located, Part, Work};
use crate::data::{Buffers, Claims, Division, Leaf, Returned};
use crate::sched::{Hold, Shares};
use crate::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use crate::task::Interner;
use crate::{Args, Block, CoreType, Domain, Error, ErrorKind, KernelError, KernelOutput};
use crate::{Task, Value, ViewsOf};

/// A loop on a device is cut into so many blocks, which is a few for each core of most.
const DEVICE_BLOCKS: usize = 64;

pub(super) struct Sketch<'env> {
    /// `None` for the task's own.
    pub name: Option<Cow<'env, str>>,
    pub core_type: CoreType,
    pub body: Box<dyn Body + 'env>,
}

/// A [`Work`] that has not been checked.
pub struct Draft<'env> {
    pub(super) kernels: SmallVec<[Sketch<'env>; 1]>,
    pub(super) blocks: usize,
    /// What it goes over, if it is a loop.
    pub(super) items: Option<Division>,
}

impl<'env> Draft<'env> {
    pub(crate) fn of(core_type: CoreType, blocks: usize, body: Box<dyn Body + 'env>) -> Self {
        let kernels = smallvec![Sketch {
            name: None,
            core_type,
            body
        }];
        Self {
            kernels,
            blocks,
            items: None,
        }
    }

    pub(crate) fn single<A, F, R>(core_type: CoreType, args: A, kernel: F) -> Self
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> R + Send + 'env,
        R: KernelOutput,
    {
        // SAFETY: there is one block.
        Self::of(
            core_type,
            1,
            Box::new(unsafe { Exclusive::new(args, kernel) }),
        )
    }

    pub(crate) fn spread<A, F, R>(core_type: CoreType, blocks: usize, args: A, kernel: F) -> Self
    where
        A: Args + 'env,
        F: for<'v> Fn(Block, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        Self::of(
            core_type,
            blocks,
            Box::new(Shared(Located::new(args), kernel)),
        )
    }

    pub(crate) fn each<D, A, F, R>(core_type: CoreType, domain: D, args: A, kernel: F) -> Self
    where
        D: Domain + 'env,
        A: Args + 'env,
        F: for<'v> Fn(D::Part, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        let (items, is_for_workers) = (domain.division(), core_type == CoreType::Cpu);
        let blocks = match is_for_workers {
            true => 1,
            false => items.count().clamp(1, DEVICE_BLOCKS),
        };
        let body = Box::new(Each {
            domain,
            args: Located::new(args),
            kernel,
            shares: Shares::new(items.count()),
            is_for_workers,
        });
        Self {
            items: Some(items),
            ..Self::of(core_type, blocks, body)
        }
    }

    pub(crate) fn future<A, F, U, T>(args: A, result: Value<Returned<T>>, kernel: F) -> Self
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> U + Send + 'env,
        U: Future<Output = Result<T, KernelError>> + Send + 'env,
        T: Send + 'env,
    {
        Self::of(
            CoreType::Cpu,
            1,
            Box::new(Awaiting::new(args, result, kernel)),
        )
    }

    /// Shows each argument of each kernel.
    pub(crate) fn leaves(&mut self, visit: &mut dyn FnMut(Leaf<'_>)) {
        for kernel in &mut self.kernels {
            kernel.body.arguments().leaves(visit);
        }
    }

    /// Checks the task, and leaves its claims in `claims`.
    pub(crate) fn claim(&mut self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        let (class, blocks) = (self.class()?, self.checked_blocks()?);
        if let Some(division) = self
            .items
            .or((blocks > 1).then_some(Division::Blocks(self.blocks)))
        {
            let (mut number, mut verdict) = (0, Ok(()));
            self.leaves(&mut |leaf| {
                number += 1;
                if verdict.is_ok() {
                    verdict = division.check(number, &leaf);
                }
            });
            verdict?;
        }
        claims.clear();
        for kernel in &mut self.kernels {
            kernel.body.arguments().claim(claims, buffers)?;
        }
        // Only a worker can set a task aside, and it holds a region for one call of a kernel.
        let is_future = |kernel: &Sketch<'_>| kernel.body.as_resumable().is_some();
        let is_one_call =
            blocks == 1 && self.items.is_none() && !self.kernels.iter().any(is_future);
        if class != Class::CPU || !is_one_call {
            claims.keep_order();
        }
        Ok(())
    }

    /// # Safety
    /// `claims` are as [`claim`](Self::claim) left them, and its reduced arguments have joined their
    /// groups. The work is dropped within `'env`, and runs only when ordered by those claims.
    pub(crate) unsafe fn accept(
        self,
        task: &Task<'_>,
        claims: &Claims,
        buffers: &Buffers,
        names: &mut Interner,
    ) -> Result<Box<Work>, Error> {
        let (class, blocks) = (self.class()?, self.checked_blocks()?);
        let jobs = self.kernels.len() as u32 * u32::from(blocks);
        let commuting = claims
            .list()
            .iter()
            .filter(|claim| claim.mode == AccessMode::Commute);
        let holds = commuting.map(|claim| Hold {
            buffer: buffers.key(claim.buffer).id(),
            region: claim.region(),
        });
        let mut vectors = 0;
        let parts = self.kernels.into_iter().map(|kernel| {
            let is_vector = kernel.core_type == CoreType::Vector;
            vectors += u8::from(is_vector);
            Part {
                // SAFETY: only the lifetime changes, and the caller keeps to it.
                body: unsafe {
                    std::mem::transmute::<Box<dyn Body + 'env>, Box<dyn Body>>(kernel.body)
                },
                kernel: names.id(kernel.name.as_deref().unwrap_or(task.kernel)),
                slot: if is_vector { vectors } else { 0 },
                core_type: kernel.core_type,
            }
        });
        let mut work = Box::new(Work {
            parts: parts.collect(),
            priority: task.priority,
            blocks,
            class,
            or_cpu: class == Class::CPU || task.or_cpu && !class.is_program(),
            spoiled: AtomicBool::new(false),
            jobs: AtomicU32::new(jobs),
            holds: holds.collect(),
            jobs_ended: AtomicU32::new(0),
            dispatched: AtomicU64::new(0),
        });
        work.locate(buffers)?;
        Ok(work)
    }

    fn class(&self) -> Result<Class, Error> {
        if let [only] = &*self.kernels {
            return Ok(match only.body.bound() {
                Some(_) => Class::program(only.core_type),
                None => Class::closure(only.core_type),
            });
        }
        let is_matrix = |kernel: &&Sketch<'_>| kernel.core_type == CoreType::Matrix;
        let matrix = self.kernels.iter().filter(is_matrix).count();
        match (matrix, self.kernels.len() - matrix) {
            (..=1, vectors @ 1..=2) => Ok(Class::mixed(matrix, vectors)),
            (_, vectors) => {
                let message = format!(
                    "a mixed task has at least one kernel, and at most one matrix and two vector \
                     kernels, but this one has {matrix} and {vectors}"
                );
                Err(Error::new(ErrorKind::NoCore, message))
            }
        }
    }

    fn checked_blocks(&self) -> Result<u16, Error> {
        let blocks = u16::try_from(self.blocks).ok().filter(|&blocks| blocks > 0);
        blocks.ok_or_else(|| {
            let message = format!("a task has from 1 to 65535 blocks, not {}", self.blocks);
            Error::new(ErrorKind::Limit, message)
        })
    }
}
