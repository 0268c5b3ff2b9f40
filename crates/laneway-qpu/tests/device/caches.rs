//! Each of these goes wrong on a board that loses the driver's cache clears.

use std::ptr::NonNull;

use laneway_qpu::board::{self, Board, EmulatedBoard, v3d};

use super::*;

/// Drops the `lost` bits of each write to SLCACTL, and with `keeps_l2` all writes to L2CACTL.
struct Forgetful {
    board: EmulatedBoard,
    lost: u32,
    keeps_l2: bool,
}

// SAFETY: the mappings are the inner board's.
unsafe impl Board for Forgetful {
    fn name(&self) -> &str {
        "forgetful"
    }

    fn memory_flags(&self) -> u32 {
        self.board.memory_flags()
    }

    unsafe fn property(&mut self, message: &mut [u32]) -> Result<(), board::Error> {
        // SAFETY: passed on.
        unsafe { self.board.property(message) }
    }

    fn map(&mut self, address: u32, len: usize) -> Result<NonNull<u8>, board::Error> {
        self.board.map(address, len)
    }

    fn maps_plain_memory(&self) -> bool {
        true
    }

    unsafe fn unmap(&mut self, _: NonNull<u8>, _: usize) {}

    fn read_register(&mut self, offset: u32) -> Result<u32, board::Error> {
        self.board.read_register(offset)
    }

    unsafe fn write_register(&mut self, offset: u32, value: u32) -> Result<(), board::Error> {
        let value = match offset {
            v3d::SLCACTL => value & !self.lost,
            v3d::L2CACTL if self.keeps_l2 => 0,
            _ => value,
        };
        // SAFETY: passed on.
        unsafe { self.board.write_register(offset, value) }
    }
}

const CODE: u32 = 0xf;
const DATA: u32 = !CODE;

/// Sees `trial` come out right with the clears, and wrong without the `lost` ones or the L2's.
fn needs_clearing(lost: u32, trial: fn(&Qpus) -> bool) {
    for (lost, keeps_l2, is_right) in [(0, false, true), (lost, false, false), (0, true, false)] {
        let board = EmulatedBoard::new(emulator().build().unwrap());
        // SAFETY: emulated QPUs reach only the emulator's memory.
        let qpus = unsafe {
            Qpus::from_board(Forgetful {
                board,
                lost,
                keeps_l2,
            })
        };
        assert_eq!(
            trial(&qpus),
            is_right,
            "lost {lost:#x}, keeps L2: {keeps_l2}"
        );
    }
}

#[test]
fn two_tiles_share_a_line() {
    needs_clearing(DATA, |qpus| {
        // SAFETY: stale or not, the uniforms point into this buffer.
        let mut data = unsafe { qpus.allocate::<u32>(128) }.unwrap();
        let add = add(true);
        let run = runtime(qpus).stream(|s| {
            let data = s.lend(&mut *data);
            let at = |start: usize| data.slice(start..start + 16);
            // The tiles at 8 and at 24 share the line of the words from 16 to 31.
            s.call("read the first", sum(&add, at(8), at(64), 1))?;
            s.call("write the second", sum(&add, at(64), at(24), 1))?;
            s.call("read the second", sum(&add, at(24), at(96), 1))
                .map(drop)
        });
        run.is_ok() && data[96..112] == [3; 16]
    });
}

#[test]
fn uniforms_are_written_over() {
    needs_clearing(DATA, |qpus| {
        let (add, from, mut to) = (add(true), vec![0u32; 16], vec![0u32; 16]);
        let run = runtime(qpus).stream(|s| {
            let (from, to) = (s.lend(&from), s.lend(&mut to));
            (1..=2).try_for_each(|k| s.call("add", sum(&add, from, to, k)).map(drop))
        });
        run.is_ok() && to == [2; 16]
    });
}

#[test]
fn code_is_loaded_where_other_code_was() {
    needs_clearing(CODE, |qpus| {
        let (runtime, mut out) = (runtime(qpus), vec![0u32; 16]);
        [1, 2].into_iter().all(|value| {
            let fill = kernel(&format!(
                "mov vw_setup, vpm_setup(0, 1, h32(0))
                 mov vpm, {value}
                 mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0))
                 mov vw_addr, unif
                 read vw_wait{END}"
            ));
            let run = runtime.stream(|s| {
                let call = Call::new(fill.build().unwrap()).arg(s.lend(&mut out).write());
                s.call("fill", call).map(drop)
            });
            run.is_ok() && out == [value; 16]
        })
    });
}
