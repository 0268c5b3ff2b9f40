//! Textures and fragment programs.

mod fragments;
mod fuzz;
mod plain;
mod textures;

use laneway_qpu::emu::{Buffer, Emulator};

const END: &str = "thrend\nnop\nnop";

fn checked() -> Emulator {
    Emulator::builder().check_hazards(true).build().unwrap()
}

/// Loads `body` and an end. `|` stands for a new line.
fn load(emulator: &mut Emulator, body: &str) -> Buffer {
    let source = format!("{}\n{END}", body.replace('|', "\n"));
    let program = laneway_qpu::assemble(&source).unwrap();
    emulator.load(&program).unwrap()
}

fn noise(seed: u64, count: u32) -> Vec<[u8; 4]> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| rng.u32(..).to_le_bytes()).collect()
}
