use laneway::ndarray::{Array2, ArrayViewMut2};
use laneway::{Graph, Submit};

use super::*;

#[test]
fn data_is_staged_only_when_it_has_changed() {
    for qpus in both(emulator()) {
        let add = add(true);
        let (mut a, mut b) = (vec![1u32; 16], vec![0u32; 48]);
        let run = runtime(&qpus).stream(|s| {
            let (a, b) = (s.lend(&mut a), s.lend(&mut b));
            let [x, y, z] = [0, 16, 32].map(|start| b.slice(start..start + 16));
            s.call("staged", sum(&add, a, x, 1))?;
            s.call("a is there", sum(&add, a, y, 2))?;
            s.call("y is there", sum(&add, y, z, 3))?;
            s.task("change", a.update(), |mut a| a.fill(10))?;
            s.call("staged again", sum(&add, a, x, 1))?;
            Ok(())
        });
        run.unwrap();
        assert_eq!([b[0], b[16], b[32]], [11, 3, 6]);
        let stats = qpus.stats();
        // `a` twice, and each part of `b` once, since a `write` keeps what the kernel leaves alone.
        assert_eq!((stats.bytes_in, stats.bytes_out), (5 * 64, 4 * 64));
    }
}

#[test]
fn a_copy_is_outdated_by_a_write_that_overlaps_it() {
    for qpus in both(emulator()) {
        let (add, mut data) = (add(true), vec![0u32; 64]);
        let run = runtime(&qpus).stream(|s| {
            let data = s.lend(&mut data);
            let at = |start: usize| data.slice(start..start + 16);
            s.call("read", sum(&add, at(0), at(32), 1))?;
            s.call("overlap", sum(&add, at(32), at(8), 1))?;
            s.call("read again", sum(&add, at(0), at(48), 1)).map(drop)
        });
        run.unwrap();
        assert_eq!(data[48..], [[1; 8], [3; 8]].concat());
    }
}

#[test]
fn a_column_is_staged_densely() {
    for qpus in both(emulator()) {
        let mut matrix = Array2::from_shape_fn((16, 3), |(i, _)| i as u32);
        let run = runtime(&qpus).stream(|s| {
            let matrix = s.lend(&mut matrix);
            let [from, to] = [0, 2].map(|column| matrix.index_axis(1, column));
            s.call("add", sum(&add(false), from, to, 100)).map(drop)
        });
        run.unwrap();
        assert_eq!(matrix.row(15).to_vec(), [15, 15, 115]);
    }
}

#[test]
fn a_tile_in_gpu_memory_passes_its_pitch_and_is_not_copied() {
    for qpus in both(emulator()) {
        let source = "mov r1, unif
                  mov vw_setup, vpm_setup(0, 1, h32(0))
                  mov vpm, unif
                  mov vw_setup, vdw_setup_0(1, 1, dma_h32(0, 0))
                  mov vw_addr, r1
                  read vw_wait";
        let (access, max_pitch) = (Access::Update, 1024);
        let store_pitch =
            kernel(&format!("{source}{END}")).params([Param::Pitched { access, max_pitch }]);
        let store_pitch = store_pitch.build().unwrap();
        // SAFETY: the kernel stores one word of its tile.
        let mut resident = unsafe { qpus.allocate::<u32>(40) }.unwrap();
        let mut ordinary = [0; 40];
        for (data, pitch, bytes_in) in [(&mut *resident, 40, 0), (&mut ordinary[..], 12, 24)] {
            let run = runtime(&qpus).stream(|s| {
                let matrix = s.lend(ArrayViewMut2::from_shape((4, 10), &mut *data).unwrap());
                let tile = matrix.slice((1..3, 2..5));
                s.call("pitch", Call::new(store_pitch.clone()).arg(tile.update()))?;
                s.task("on the CPU", tile.update(), |mut tile| {
                    tile[[1, 0]] = tile[[0, 0]]
                })?;
                Ok(())
            });
            run.unwrap();
            assert_eq!(
                (data[12], data[22], qpus.stats().bytes_in),
                (pitch, pitch, bytes_in)
            );
        }
    }
}

#[test]
fn a_replayed_write_on_the_cpu_outdates_a_copy() {
    fn submit<'env>(s: &mut impl Submit<'env>, data: &'env mut [u32]) -> Result<(), Error> {
        let (data, add) = (s.lend(data), add(true));
        let (from, to) = (data.slice(..16), data.slice(16..));
        let step = s.record(|g| g.task("step", from.update(), |mut x| x += 10).map(drop))?;
        for _ in 0..2 {
            s.replay("step", &step)?;
            s.call("add", sum(&add, from, to, 1))?;
        }
        Ok(())
    }
    for qpus in both(emulator()) {
        let (runtime, mut streamed, mut graphed) = (runtime(&qpus), [0; 32], [0; 32]);
        runtime.stream(|s| submit(s, &mut streamed)).unwrap();
        let mut graph = Graph::builder();
        submit(&mut graph, &mut graphed).unwrap();
        runtime.run(&mut graph.build().unwrap()).unwrap();
        assert_eq!((streamed[31], graphed[31]), (21, 21));
    }
}

#[test]
fn a_store_to_an_input_fails_the_task_and_reaches_no_other() {
    let source = format!(".set BESIDE, 0\n{}", include_str!("add.qasm"));
    let read = Param::Dense(Access::Read);
    let stray = kernel(&source).params([read, read, Param::Scalar]);
    let (a, b, mut out) = (vec![1u32; 16], vec![2u32; 16], vec![0u32; 16]);
    let run = runtime(&qpus()).stream(|s| {
        let (a, b, out) = (s.lend(&a), s.lend(&b), s.lend(&mut out));
        let call = Call::new(stray.build().unwrap())
            .arg(a.read())
            .arg(b.read());
        s.call("stray", call.arg(50u32))?;
        s.call("later", sum(&add(false), b, out, 1)).map(drop)
    });
    assert_mentions(run.unwrap_err(), &["stray", "argument 2 is declared as an"]);
    assert_eq!(out, [3; 16]);
}
