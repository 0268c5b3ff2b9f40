//! Getting tensors into GPU memory and back, and no more often than they change.

use std::collections::VecDeque;
use std::sync::Arc;

use laneway::KernelError;
use laneway::device::{self, Job, TensorParam};
use laneway::trace::AccessMode;

use super::driver::Driver;
use super::kernel::{Access, Kernel, Param, Value, word};
use super::layout::Layout;
use super::memory::Region;
use crate::board::Error;

/// The most copies that are kept for later tasks.
const KEPT: usize = 1024;

/// Some elements of a tensor, as of one version.
#[derive(Clone, PartialEq, Eq)]
struct Key {
    tensor: u64,
    version: u64,
    layout: Layout,
}

/// A task's arguments, ready for the QPUs.
#[derive(Default)]
pub(super) struct Staged {
    pub values: Vec<Value>,
    /// The copies that it reads, each with its argument's index and size.
    inputs: Vec<(usize, usize, Arc<Region>)>,
    outputs: Vec<Output>,
}

struct Output {
    index: usize,
    key: Key,
    bytes: usize,
    /// `None` if the kernel works on the user's own memory.
    copy: Option<Arc<Region>>,
}

impl Staged {
    /// Whether a kernel that was stopped halfway has changed nothing of the user's.
    pub fn can_restart(&self) -> bool {
        self.outputs.iter().all(|output| output.copy.is_some())
    }
}

/// The dense copies of one run that match the host's memory, the least recently used first.
#[derive(Default)]
pub(super) struct Staging {
    copies: VecDeque<(Key, Arc<Region>)>,
    /// A board's memory takes only whole words, so all data passes through here.
    words: Vec<u32>,
    /// A kernel that is not trusted has been given a copy to read. Tasks share copies, so from
    /// then on any task may have read what that kernel stored.
    checks_inputs: bool,
}

impl Staging {
    pub fn forget(&mut self) {
        self.copies.clear();
    }

    /// Drops the copies that the host has outdated by computing `job`.
    pub fn forget_outputs(&mut self, job: &Job) {
        for argument in job.params() {
            if let device::Param::Tensor(tensor) = argument
                && tensor.mode() != AccessMode::Read
            {
                self.forget_overlapping(tensor.tensor_id(), &Layout::of(&tensor));
            }
        }
    }

    fn forget_overlapping(&mut self, tensor: u64, layout: &Layout) {
        (self.copies).retain(|(old, _)| old.tensor != tensor || !old.layout.may_overlap(layout));
    }

    pub fn stage(
        &mut self,
        driver: &mut Driver,
        job: &Job,
        kernel: &Kernel,
    ) -> Result<Staged, Error> {
        let (arguments, mut staged) = (job.params(), Staged::default());
        let params = kernel.params_for(&arguments);
        for (index, (argument, param)) in arguments.iter().zip(params).enumerate() {
            let (device::Param::Tensor(tensor), Some(access)) = (argument, param.access()) else {
                staged.values.extend(word(argument).map(Value::Word));
                continue;
            };
            let key = Key {
                tensor: tensor.tensor_id(),
                version: tensor.version(),
                layout: Layout::of(tensor),
            };
            let bytes = tensor.byte_len();
            let (address, pitch, copy) = match in_place(driver, tensor, &key.layout, param) {
                Some((address, pitch)) => (address, pitch, None),
                None => {
                    let copy = match self.take(&key) {
                        Some(copy) => copy,
                        None if access == Access::Write => {
                            driver.pool.reuse(&mut *driver.board, bytes)?
                        }
                        None => self.copy_in(driver, job, index, bytes)?,
                    };
                    (copy.address(), key.layout.row_bytes(), Some(copy))
                }
            };
            staged.values.push(Value::Tensor {
                address,
                pitch: pitch as u32,
                bytes: bytes as u32,
            });
            if access != Access::Read {
                staged.outputs.push(Output {
                    index,
                    key,
                    bytes,
                    copy,
                });
            } else if let Some(copy) = copy {
                self.checks_inputs |= !kernel.is_trusted;
                staged.inputs.push((index, bytes, copy.clone()));
                self.keep(key, copy);
            }
        }
        Ok(staged)
    }

    /// Brings back the results of a task that has ended, unless one of its inputs was overwritten.
    pub fn collect(
        &mut self,
        driver: &mut Driver,
        job: &mut Job,
        staged: Staged,
    ) -> Result<(), KernelError> {
        if self.checks_inputs {
            self.check_inputs(job, &staged)?;
        }
        for Output {
            index,
            key,
            bytes,
            copy,
        } in staged.outputs
        {
            self.forget_overlapping(key.tensor, &key.layout);
            if let Some(copy) = copy {
                self.words.resize(bytes.div_ceil(4), 0);
                copy.read(0, &mut self.words);
                job.write(index, &bytemuck::cast_slice(&self.words)[..bytes]);
                driver.stats.bytes_out += bytes as u64;
                self.keep(key, copy);
            }
        }
        Ok(())
    }

    fn check_inputs(&mut self, job: &Job, staged: &Staged) -> Result<(), KernelError> {
        for &(index, bytes, ref copy) in &staged.inputs {
            let mut original = vec![0; bytes];
            job.read(index, &mut original);
            self.words.resize(bytes.div_ceil(4), 0);
            copy.read(0, &mut self.words);
            if bytemuck::cast_slice::<_, u8>(&self.words)[..bytes] != original {
                self.forget();
                return Err(format!(
                    "argument {} is declared as an input, but this kernel, or one that read it at \
                     the same time, stored to it; declare it as updated (`inout` in a job)",
                    index + 1
                )
                .into());
            }
        }
        Ok(())
    }

    fn copy_in(
        &mut self,
        driver: &mut Driver,
        job: &Job,
        index: usize,
        bytes: usize,
    ) -> Result<Arc<Region>, Error> {
        let copy = driver.pool.reuse(&mut *driver.board, bytes)?;
        self.words.resize(bytes.div_ceil(4), 0);
        job.read(
            index,
            &mut bytemuck::cast_slice_mut(&mut self.words)[..bytes],
        );
        copy.write(0, &self.words);
        driver.stats.bytes_in += bytes as u64;
        Ok(copy)
    }

    fn take(&mut self, key: &Key) -> Option<Arc<Region>> {
        let position = self.copies.iter().rposition(|(kept, _)| kept == key)?;
        self.copies.remove(position).map(|(_, copy)| copy)
    }

    fn keep(&mut self, key: Key, copy: Arc<Region>) {
        if self.copies.len() == KEPT {
            self.copies.pop_front();
        }
        self.copies.push_back((key, copy));
    }
}

/// The bus address and pitch of a tensor that is in GPU memory, if the kernel can take it as it is.
fn in_place(
    driver: &Driver,
    tensor: &TensorParam,
    layout: &Layout,
    param: Param,
) -> Option<(u32, usize)> {
    let pitch = layout.pitch()?;
    let fits = match param {
        Param::Pitched { max_pitch, .. } => pitch <= max_pitch as usize,
        _ => false,
    };
    let address = driver.pool.bus_address(tensor.as_ptr())?;
    ((fits || pitch == layout.row_bytes()) && address.is_multiple_of(4)).then_some((address, pitch))
}
