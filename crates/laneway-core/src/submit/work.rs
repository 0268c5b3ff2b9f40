//! Adding a task that is divided, commutes, or is for a device.

use std::sync::Arc;

use laneway_format::CoreType;
use smallvec::SmallVec;

use super::pipeline::Submitter;
use super::spec::{Spec, TaskId};
use super::store::{Kernels, Store};
use crate::device;
use crate::error::{Error, ErrorKind};
use crate::region::Mode;
use crate::task::{Body, Class, Division, Driver, Hold, Part, Work};

/// One kernel of a task.
pub struct Kernel<'a, 'env> {
    /// Its own name, or the task's.
    pub name: &'a str,
    /// The type of core that it asks for.
    pub core_type: CoreType,
    /// The kernel and its arguments.
    pub body: Box<dyn Body + 'env>,
}

impl<S: Store> Submitter<S> {
    /// Adds an accepted task that has these `kernels`.
    ///
    /// # Errors
    /// If no core can run it.
    ///
    /// # Safety
    /// The claims cover all that the kernels touch, and were accepted for this `division`. The store
    /// is dropped, or its run has ended, within `'env`.
    pub unsafe fn add_work<'a, 'env>(
        &mut self,
        spec: &Spec<'_>,
        kernels: impl IntoIterator<Item = Kernel<'a, 'env>>,
        division: Division,
    ) -> Result<TaskId, Error> {
        let (mut parts, mut vectors) = (SmallVec::new(), 0);
        for Kernel {
            name,
            core_type,
            body,
        } in kernels
        {
            let is_vector = core_type == CoreType::Vector;
            vectors += u8::from(is_vector && vectors < u8::MAX);
            parts.push(Part {
                // SAFETY: only the lifetime changes, and the caller keeps to it.
                body: unsafe { std::mem::transmute::<Box<dyn Body + 'env>, Box<dyn Body>>(body) },
                kernel: self.tables.kernel(name, None).0,
                slot: if is_vector { vectors } else { 0 },
                core_type,
            });
        }
        self.add_parts(spec, parts, division)
            .map_err(|error| error.refusing(spec.kernel))
    }

    fn add_parts(
        &mut self,
        spec: &Spec<'_>,
        parts: SmallVec<[Part; 1]>,
        division: Division,
    ) -> Result<TaskId, Error> {
        let class = class_of(&parts)?;
        let is_for_workers = class == Class::CPU;
        if !is_for_workers {
            self.store.require(
                class.with_fallback(spec.or_cpu),
                self.tables.kernel(spec.kernel, None).0,
            )?;
        }
        // Only a worker can set a task aside, and it holds a region for one call of a kernel.
        if !(is_for_workers && matches!(division, Division::Blocks(1))) {
            self.tables.claims.keep_order();
        }
        let mut kernels = Kernels {
            ids: [-1; 3],
            blocks: match division {
                Division::Elastic { .. } if is_for_workers => 1,
                _ => division.blocks(),
            },
            core_type: (parts.len() == 1 && !is_for_workers).then(|| parts[0].core_type),
        };
        (parts.iter()).for_each(|part| kernels.ids[usize::from(part.slot)] = part.kernel as i32);
        let work = Work::new(parts, division, spec.priority, self.holds());
        let driver: Arc<dyn Driver> = match is_for_workers {
            true => Arc::new(work),
            false => device::driver(work, class),
        };
        Ok(self.add(spec, Some(kernels), |store, node, kernel| {
            store.set_driver(node, (kernel, kernels), spec.priority, driver);
        }))
    }

    /// What the current claims commute on.
    fn holds(&mut self) -> Vec<Hold> {
        let tables = &mut *self.tables;
        let commuting = tables
            .claims
            .list()
            .iter()
            .filter(|claim| claim.mode == Mode::Commute);
        let hold = commuting.map(|claim| {
            let (locks, buffer) = (&mut tables.commute_locks, claim.buffer as usize);
            locks.resize(locks.len().max(buffer + 1), None);
            Hold {
                locks: locks[buffer].get_or_insert_default().clone(),
                region: claim.region().into(),
            }
        });
        hold.collect()
    }
}

fn class_of(parts: &[Part]) -> Result<Class, Error> {
    if let [only] = parts {
        return Ok(match only.body.as_program() {
            Some(_) => Class::program(only.core_type),
            None => Class::closure(only.core_type),
        });
    }
    let matrix = parts
        .iter()
        .filter(|part| part.core_type == CoreType::Matrix)
        .count();
    match (matrix, parts.len() - matrix) {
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
