//! Getting code and data in and out of GPU memory.

use std::sync::Arc;

use bytemuck::Pod;

use crate::Program;
use crate::emu::memory::UNCACHED;
use crate::emu::monitor::probes::Printer;
use crate::emu::{Emulator, Error, Printed};

/// Bytes in an emulator's GPU memory. They stay allocated until [`Emulator::free`].
#[derive(Debug, PartialEq, Eq)]
pub struct Buffer {
    address: u32,
    size: u32,
}

impl Buffer {
    /// Its bus address, by which QPUs know it.
    pub fn address(&self) -> u32 {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size as usize
    }
}

impl Emulator {
    /// Allocates `size` zeroed bytes.
    ///
    /// # Errors
    /// If GPU memory has no room. So for [`upload`](Self::upload) and [`load`](Self::load).
    pub fn allocate(&mut self, size: usize) -> Result<Buffer, Error> {
        self.allocate_aligned(size, 1)
    }

    pub(crate) fn allocate_aligned(&mut self, size: usize, align: u32) -> Result<Buffer, Error> {
        let buffer = u32::try_from(size).ok().and_then(|size| {
            let address = self.memory.allocate(size, align)? | UNCACHED;
            Some(Buffer { address, size })
        });
        buffer.ok_or(Error::OutOfMemory {
            needed: size,
            total: self.memory.size() as usize,
        })
    }

    /// Allocates a buffer that holds `data`.
    pub fn upload<T: Pod>(&mut self, data: &[T]) -> Result<Buffer, Error> {
        let buffer = self.allocate(size_of_val(data))?;
        self.write(&buffer, data);
        Ok(buffer)
    }

    /// Allocates a buffer that holds `program`, whose source lines faults will then name.
    pub fn load(&mut self, program: &Program) -> Result<Buffer, Error> {
        let buffer = self.upload(&program.to_bytes())?;
        self.attach_source(buffer.address, program);
        Ok(buffer)
    }

    /// Says that the code at a bus address, put there by other means, is `program`.
    pub fn attach_source(&mut self, address: u32, program: &Program) {
        self.sources.insert(address, program);
        if let Some(timing) = &mut self.monitor.timing {
            timing.tally.attach_source(address, program);
        }
        self.monitor.probes.attach(address, program);
    }

    /// Hands what each `.print` shows to `print`, in place of standard error.
    ///
    /// ```
    /// let program = laneway_qpu::assemble("mov r0, 7 \n .print r0 \n thrend \n nop \n nop")?;
    /// let (sender, printed) = std::sync::mpsc::channel();
    /// let mut emulator = laneway_qpu::emu::Emulator::new()?;
    /// emulator.on_print(move |line| sender.send(line.lanes).unwrap());
    /// let code = emulator.load(&program)?;
    /// emulator.run(&code, [[]])?;
    /// assert_eq!(printed.recv()?, [7; 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_print(&mut self, print: impl Fn(&Printed) + Send + Sync + 'static) {
        self.monitor.probes.printer = Printer(Arc::new(print));
    }

    /// Gives a buffer's memory back.
    pub fn free(&mut self, buffer: Buffer) {
        self.describe_warnings();
        self.memory.free(buffer.address);
        self.sources.remove(buffer.address, buffer.size);
        self.monitor.forget_code(buffer.address, buffer.size);
    }

    /// Copies `data` to the start of a buffer.
    ///
    /// # Panics
    /// If it does not fit.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, data: &[T]) {
        let bytes = bytemuck::cast_slice(data);
        assert!(
            self.memory.holds(buffer.address, bytes.len()),
            "{} bytes do not fit {buffer:?}",
            bytes.len()
        );
        self.memory.write(buffer.address, bytes);
    }

    /// A buffer's contents, as many whole elements as it holds.
    ///
    /// # Panics
    /// If it is another emulator's.
    pub fn read<T: Pod>(&self, buffer: &Buffer) -> Vec<T> {
        let mut data = vec![T::zeroed(); buffer.size() / size_of::<T>()];
        let found = self.read_at(buffer.address, &mut data);
        assert!(found, "{buffer:?} is not this emulator's");
        data
    }

    /// Fills `out` from a bus address. Gives `false`, and does nothing, unless one buffer holds it.
    #[must_use]
    pub fn read_at<T: Pod>(&self, address: u32, out: &mut [T]) -> bool {
        let bytes = bytemuck::cast_slice_mut(out);
        let held = self.memory.holds(address, bytes.len());
        if held && !bytes.is_empty() {
            self.memory.read(address, bytes);
        }
        held
    }
}
