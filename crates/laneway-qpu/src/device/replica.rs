//! A tensor's dense copy in GPU memory. The runtime decides when one is made, kept and read back.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use laneway::KernelError;
use laneway::device::Allocation;

use super::driver::Driver;
use super::memory::Region;

/// The bytes that have been copied, by whichever thread.
#[derive(Default)]
pub(super) struct Traffic {
    pub bytes_in: AtomicU64,
    pub bytes_out: AtomicU64,
}

pub(super) struct Replica {
    pub region: Arc<Region>,
    /// Whether it has a kernel's results that the host lacks.
    pub has_results: AtomicBool,
    /// Whether a kernel that is not trusted has been given it to read. Tasks share replicas, so any
    /// that reads it may then read what that kernel stored.
    pub is_suspect: AtomicBool,
    traffic: Arc<Traffic>,
    /// The region is mapped for as long as the driver lives.
    _driver: Arc<Mutex<Driver>>,
}

impl Replica {
    pub fn new(region: Arc<Region>, traffic: Arc<Traffic>, driver: Arc<Mutex<Driver>>) -> Self {
        Self {
            region,
            has_results: AtomicBool::new(false),
            is_suspect: AtomicBool::new(false),
            traffic,
            _driver: driver,
        }
    }

    /// Reads the contents. A board's memory gives only whole words.
    pub fn read(&self, bytes: &mut [u8]) {
        let mut words = vec![0u32; bytes.len().div_ceil(4)];
        self.region.read(0, &mut words);
        bytes.copy_from_slice(&bytemuck::cast_slice(&words)[..bytes.len()]);
    }
}

impl Allocation for Replica {
    fn upload(&self, bytes: &[u8]) -> Result<(), KernelError> {
        let mut words = vec![0u32; bytes.len().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        self.region.write(0, &words);
        self.traffic.bytes_in.fetch_add(bytes.len() as u64, Relaxed);
        Ok(())
    }

    fn download(&self, bytes: &mut [u8]) -> Result<(), KernelError> {
        self.read(bytes);
        self.has_results.store(false, Relaxed);
        self.traffic
            .bytes_out
            .fetch_add(bytes.len() as u64, Relaxed);
        Ok(())
    }
}
