//! A pool and its devices, for as long as a runtime exists, in whichever process.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use crate::error::Error;
use crate::pool::{Config, Pool};
use crate::sys::fork::Process;
use crate::task::{Devices, Launch, Options};

struct Threads {
    /// Dropped first, since their threads use the pool.
    devices: Option<Box<dyn Devices + Send>>,
    pool: Pool,
}

/// All that the runs of one runtime share.
pub struct Engine {
    config: Config,
    process: Process,
    /// In a forked child they do not exist, and what they share is left as it is.
    threads: ManuallyDrop<Threads>,
    /// What a forked child uses instead.
    in_child: OnceLock<Box<Engine>>,
}

impl Engine {
    /// Starts the workers.
    ///
    /// # Errors
    /// If a thread cannot be started.
    pub fn new(config: Config, devices: Option<Box<dyn Devices + Send>>) -> Result<Self, Error> {
        let process = Process::current();
        let context = |error: io::Error| Error::from(error).context("cannot start a worker thread");
        let pool = Pool::new(config).map_err(context)?;
        Ok(Self {
            config,
            process,
            threads: ManuallyDrop::new(Threads { devices, pool }),
            in_child: OnceLock::new(),
        })
    }

    /// How many threads work at once, counting a caller.
    pub fn workers(&self) -> usize {
        self.config.workers
    }

    /// The pool of the calling process.
    ///
    /// # Errors
    /// If that is a forked child, in which a thread cannot be started.
    #[inline]
    pub fn pool(&self) -> Result<&Pool, Error> {
        Ok(&self.threads()?.pool)
    }

    /// Calls `body` with what the calling thread needs to start a run with these `options`.
    ///
    /// # Errors
    /// Those of `body` and of [`pool`](Self::pool).
    #[inline]
    pub fn launch<R>(
        &self,
        options: &Options,
        body: impl FnOnce(Launch<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let Threads { devices, pool } = self.threads()?;
        let (registry, devices) = (
            pool.registry(),
            devices.as_deref().map(|it| it as &dyn Devices),
        );
        pool.enter(|worker| {
            body(Launch {
                registry,
                worker,
                devices,
                options,
            })
        })
    }

    #[inline]
    fn threads(&self) -> Result<&Threads, Error> {
        match self.process.is_current() {
            true => Ok(&self.threads),
            false => self.threads_of_child(),
        }
    }

    #[cold]
    fn threads_of_child(&self) -> Result<&Threads, Error> {
        if self.in_child.get().is_none() {
            let devices = self.threads.devices.as_ref().map(|it| it.for_child());
            let _ = self
                .in_child
                .set(Box::new(Self::new(self.config, devices)?));
        }
        self.in_child.get().expect("it has been set").threads()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.process.is_current() {
            // SAFETY: nothing uses the field afterwards.
            unsafe { ManuallyDrop::drop(&mut self.threads) };
        }
    }
}
