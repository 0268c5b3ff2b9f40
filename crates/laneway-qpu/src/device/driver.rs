//! The steps that a board is put through, which are the same for the emulator and a Pi.

use std::sync::Arc;

use laneway::KernelError;

use super::Stats;
use super::descriptors::DescriptorTable;
use super::memory::{Pool, Region};
use super::reservation::VPM_ROWS;
use crate::Program;
use crate::board::{Board, Error, Sharing, v3d};

const UNLIMITED_UNIFORMS: u32 = 1024;

pub(super) struct Driver {
    pub board: Box<dyn Board>,
    pub pool: Pool,
    pub stats: Stats,
    table: Option<DescriptorTable>,
    is_on: bool,
    /// The port whose programs are running. Several runtimes may have one each.
    pub user: Option<usize>,
    /// The QPUs would not stop, so no memory can be freed or used again.
    is_lost: bool,
    /// The programs launched since power-on whose records have not been accepted.
    unaccounted: u8,
}

/// What one look at the program queue shows.
pub(super) struct Status {
    /// The programs that have ended and whose records have not been [accepted](Driver::accept).
    pub ended: usize,
    pub is_idle: bool,
}

impl Driver {
    pub fn new(board: Box<dyn Board>) -> Self {
        Self {
            board,
            pool: Pool::default(),
            stats: Stats::default(),
            table: None,
            is_on: false,
            user: None,
            is_lost: false,
            unaccounted: 0,
        }
    }

    pub fn open(&mut self) -> Result<(), KernelError> {
        self.power_on()?;
        if self.table.is_none() {
            let region = self
                .pool
                .allocate(&mut *self.board, DescriptorTable::BYTES)?;
            self.table = Some(DescriptorTable::new(region));
        }
        Ok(())
    }

    pub fn table(&self) -> &DescriptorTable {
        self.table.as_ref().expect("the device has been opened")
    }

    /// Does nothing if the QPUs are ready.
    pub fn power_on(&mut self) -> Result<(), KernelError> {
        if self.is_lost {
            return Err("the QPUs could not be stopped after a fault; end other programs that use them, or restart the board".into());
        } else if self.is_on {
            return Ok(());
        }
        let sharing = self.board.enable_qpus(true)?;
        self.is_on = true;
        self.set_up(sharing).inspect_err(|_| self.power_off())
    }

    fn set_up(&mut self, sharing: Sharing) -> Result<(), KernelError> {
        let identity = self.board.read_register(v3d::IDENT0)?;
        if identity != v3d::IDENT0_VALUE {
            return Err(format!("V3D does not answer: its IDENT0 reads {identity:#010x}").into());
        }
        if sharing == Sharing::InUse
            && !self.board.read_register(v3d::SRQCS).is_ok_and(v3d::is_idle)
        {
            return Err("another program is running code on the QPUs".into());
        }
        let reset_queue = v3d::SRQCS_CLEAR_QUEUE
            | v3d::SRQCS_OVERFLOW
            | v3d::SRQCS_RESET_REQUESTED
            | v3d::SRQCS_RESET_COMPLETED;
        for (register, value) in [
            // Records say what has ended, so a kernel's interrupt must not reach the firmware.
            (v3d::DBQITE, 0),
            (v3d::DBQITC, !0),
            (v3d::SRQCS, reset_queue),
            (v3d::SRQUL, UNLIMITED_UNIFORMS),
            (v3d::VPMBASE, VPM_ROWS / 4),
        ] {
            // SAFETY: none of these starts a program.
            unsafe { self.board.write_register(register, value) }?;
        }
        Ok(())
    }

    /// Stops every program, and resets the mutex and the semaphores.
    pub fn power_off(&mut self) {
        if std::mem::take(&mut self.is_on) {
            let disabled = self.board.enable_qpus(false);
            if std::mem::take(&mut self.unaccounted) > 0 {
                self.is_lost |= disabled.is_err() || !self.was_reset().unwrap_or(false);
            }
        }
    }

    /// Whether a power-off has taken effect. It has not while another program has the QPUs enabled,
    /// and the firmware need not say so. Registers can be read only with the power on.
    fn was_reset(&mut self) -> Result<bool, Error> {
        self.board.enable_qpus(true)?;
        let status = self.board.read_register(v3d::SRQCS);
        self.board.enable_qpus(false)?;
        status.map(|status| v3d::is_idle(status) && v3d::requested(status) == 0)
    }

    /// Whether QPUs may still be running after [`power_off`](Self::power_off).
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn load(&mut self, program: &Program) -> Result<Arc<Region>, Error> {
        let halves = |&word: &u64| [word as u32, (word >> 32) as u32];
        let words: Vec<_> = program.words().iter().flat_map(halves).collect();
        let region = self.pool.allocate(&mut *self.board, size_of_val(&*words))?;
        region.write(0, &words);
        self.board.observer().code_loaded(region.address(), program);
        Ok(region)
    }

    /// Starts programs, each given by the addresses of its code and its uniforms.
    ///
    /// All that they read must be in memory by now. Nothing updates V3D's caches, which may hold
    /// old data, old uniforms or old code, so they are emptied first: the L2 before those it feeds.
    pub fn launch(&mut self, programs: &[(u32, u32)]) -> Result<(), Error> {
        self.unaccounted += programs.len() as u8;
        let clear = [(v3d::L2CACTL, v3d::L2_CLEAR), (v3d::SLCACTL, !0)];
        let queue = |&(code, uniforms)| [(v3d::SRQUA, uniforms), (v3d::SRQPC, code)];
        for (register, value) in clear.into_iter().chain(programs.iter().flat_map(queue)) {
            // SAFETY: whoever made the device vouches for its kernels, and the port holds their
            // memory until they have ended or been stopped.
            unsafe { self.board.write_register(register, value) }?;
        }
        Ok(())
    }

    pub fn status(&mut self) -> Result<Status, Error> {
        let status = self.board.read_register(v3d::SRQCS)?;
        let running = v3d::requested(status).wrapping_sub(v3d::completed(status));
        Ok(Status {
            ended: self.unaccounted.saturating_sub(running).into(),
            is_idle: running == 0,
        })
    }

    /// Notes that so many programs have stored their records and ended.
    pub fn accept(&mut self, records: usize) {
        self.unaccounted = self.unaccounted.saturating_sub(records as u8);
    }

    pub fn trim(&mut self) {
        if !self.is_lost {
            self.pool.trim(&mut *self.board);
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.power_off();
        self.table = None;
        self.trim();
    }
}
