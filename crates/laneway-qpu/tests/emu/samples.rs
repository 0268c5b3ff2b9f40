//! Each numbered sample against plain Rust, and free of hazards.

use std::array::from_fn;
use std::path::Path;

use bytemuck::{Pod, cast_slice};
use laneway_qpu::Program;
use laneway_qpu::emu::{Emulator, VertexStream};

pub fn load(name: &str) -> Program {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("samples/{name}.qasm"));
    let program = Program::load(path).unwrap();
    let diagnostics = laneway_qpu::check::check(&program);
    assert!(diagnostics.is_empty(), "{diagnostics}");
    program
}

enum Uniform<'a> {
    Word(u32),
    In(&'a [u32]),
}
use Uniform::{In, Word};

fn checked() -> Emulator {
    Emulator::builder().check_hazards(true).build().unwrap()
}

/// Runs a sample whose last uniform is the address of `len` results.
fn run<T: Pod>(name: &str, uniforms: &[Uniform<'_>], len: usize) -> Vec<T> {
    let mut emulator = checked();
    let code = emulator.load(&load(name)).unwrap();
    let out = emulator.allocate(4 * len).unwrap();
    let word = |uniform: &Uniform<'_>| match uniform {
        Word(word) => *word,
        In(data) => emulator.upload(data).unwrap().address(),
    };
    let uniforms: Vec<_> = uniforms.iter().map(word).chain([out.address()]).collect();
    emulator.run(&code, [uniforms]).unwrap();
    assert_eq!(emulator.take_warnings(), []);
    emulator.read(&out)
}

#[test]
fn end() {
    let mut emulator = checked();
    let code = emulator.load(&load("01_end")).unwrap();
    assert_eq!(
        emulator.run(&code, [[]; 2]).unwrap().per_qpu[..3],
        [4, 4, 0]
    );
    assert_eq!(emulator.interrupts(), 0b11);
}

#[test]
fn uniforms() {
    let out = run::<u32>("02_uniforms", &[Word(100), Word(3)], 16);
    assert_eq!(out, from_fn::<_, 16, _>(|lane| 100 + 3 * lane as u32));
}

#[test]
fn vpm_write() {
    assert_eq!(run::<u32>("03_vpm_write", &[], 64), Vec::from_iter(0..64));
}

#[test]
fn dma_in() {
    let out = run::<u32>("04_dma_in", &[In(&Vec::from_iter(0..256))], 256);
    assert_eq!(out, Vec::from_iter((0..256).map(|i| i % 16 * 16 + i / 16)));
}

#[test]
fn gather() {
    let indices: [u32; 16] = from_fn(|lane| lane as u32 * 37 % 100);
    let table = Vec::from_iter((0..100).map(|i| i * i));
    let out = run::<u32>("05_gather", &[In(&indices), In(&table)], 16);
    assert_eq!(out, indices.map(|i| i * i));
}

#[test]
fn conditions() {
    let next = |&n: &u32| (n > 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    let steps = |n| std::iter::successors(Some(n), next).count() as u32 - 1;
    let out = run::<u32>("06_conditions", &[Word(20)], 16);
    assert_eq!(out, Vec::from_iter((20..36).map(steps)));
}

#[test]
fn rotation() {
    let mut floats: [f32; 16] = from_fn(|lane| lane as f32 + 0.5);
    let out = run::<f32>("07_rotation", &[In(cast_slice(&floats))], 32);
    floats.rotate_right(1);
    assert_eq!(out, [floats, [128.0; 16]].concat());
}

#[test]
fn pack() {
    let pixels: [[u8; 4]; 16] = from_fn(|i| [i as u8, 5 * i as u8, 17 * i as u8, 200]);
    let words = pixels.map(u32::from_le_bytes);
    let out = run::<[u8; 4]>("08_pack", &[In(&words), Word(2f32.to_bits())], 16);
    let twice = |byte: u8| byte.saturating_mul(2);
    assert_eq!(
        out,
        pixels.map(|[r, g, b, a]| [twice(r), twice(g), twice(b), a])
    );
}

#[test]
fn sfu() {
    let out = run::<f32>("09_sfu", &[], 80);
    for (lane, x) in (1..=16u8).map(f32::from).enumerate() {
        let exact = [x.recip(), x.sqrt().recip(), x.exp2(), x.log2(), x.recip()];
        for (row, exact) in exact.into_iter().enumerate() {
            let tolerance = if row == 4 { 3e-7 } else { 1e-4 };
            let found = out[16 * row + lane];
            assert!(
                (found - exact).abs() <= tolerance * exact,
                "{found} {exact}"
            );
        }
    }
}

#[test]
fn vertex() {
    let matrix: [f32; 16] = from_fn(|i| i as f32 - 5.0);
    // Two whole batches and a part of one.
    let vertices: [[f32; 4]; 37] = from_fn(|v| [v as f32, 0.5, -(v as f32) / 4.0, 1.0]);
    let product = |v: [f32; 4]| from_fn(|r| (0..4).map(|c| matrix[4 * r + c] * v[c]).sum::<f32>());
    for mut emulator in [checked(), Emulator::new().unwrap()] {
        let code = emulator.load(&load("10_vertex")).unwrap();
        let stream = VertexStream::new(&code, 4, 4).uniforms(cast_slice(&matrix));
        let (out, _) = stream.run(&mut emulator, cast_slice(&vertices)).unwrap();
        assert_eq!(cast_slice::<_, [f32; 4]>(&out), vertices.map(product));
        assert_eq!(emulator.take_warnings(), []);
    }
}

#[test]
fn barrier() {
    let program = load("11_barrier");
    for seed in 0..8 {
        let mut emulator = Emulator::builder()
            .check_hazards(true)
            .seed(seed)
            .build()
            .unwrap();
        let code = emulator.load(&program).unwrap();
        let out = emulator.allocate(12 * 64).unwrap();
        let uniforms = (0..12).map(|i| [i, out.address() + 64 * i]);
        emulator.run(&code, uniforms).unwrap();
        let expected = (0..192).map(|i| (i / 16 + 1) % 12 * 100 + i % 16);
        assert_eq!(emulator.read::<u32>(&out), Vec::from_iter(expected));
        assert_eq!(
            (emulator.take_warnings(), emulator.interrupts()),
            (vec![], 1)
        );
    }
}
