//! Each of these goes wrong on a board that loses the driver's cache clears.

use laneway_qpu::board::v3d;

use super::*;

const CODE: u32 = 0xf;
const DATA: u32 = !CODE;

/// Sees `trial` come out right with the clears, and wrong without the `lost` ones or the L2's.
fn needs_clearing(lost: u32, trial: fn(&Qpus) -> bool) {
    for (lost, keeps_l2, is_right) in [(0, false, true), (lost, false, false), (0, true, false)] {
        let mut board = opaque(emulator());
        board.filter = Arc::new(move |offset, value| match offset {
            v3d::SLCACTL => value & !lost,
            v3d::L2CACTL if keeps_l2 => 0,
            _ => value,
        });
        let qpus = board.qpus().time_limit(HANG_LIMIT);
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
        let mut out = vec![0u32; 16];
        [1, 2].into_iter().all(|value| {
            let fill = kernel(&format!(
                "mov vw_setup, vpm_setup(0, 1, h32(0))
                 mov vpm, {value}
                 mov vw_setup, vdw_setup_0(1, 16, dma_h32(0, 0))
                 mov vw_addr, unif
                 read vw_wait{END}"
            ));
            // A runtime keeps its code loaded until it is dropped.
            let run = runtime(qpus).stream(|s| {
                let call = Call::new(fill.build().unwrap()).arg(s.lend(&mut out).write());
                s.call("fill", call).map(drop)
            });
            run.is_ok() && out == [value; 16]
        })
    });
}
