//! Random fragment programs and textures: none may harm the host, and all engines must agree.

use fastrand::Rng;
use laneway_qpu::emu::fragment::{Compare, Draw, Frame, Rectangle};
use laneway_qpu::emu::texture::Format;
use laneway_qpu::emu::timing::Model;
use laneway_qpu::emu::{Builder, Emulator, Engine, Warning};
use laneway_qpu::{Program, assemble};

use crate::differential::{fast_engines, seeds};
use crate::generate::edgy_word;

const VARYINGS: usize = 2;

fn pick<'a>(rng: &mut Rng, from: &[&'a str]) -> &'a str {
    from[rng.usize(..from.len())]
}

fn compute(rng: &mut Rng, lines: &mut Vec<String>) {
    for _ in 0..rng.usize(..4) {
        let op = pick(
            rng,
            &["fadd", "fmul", "add.setf", "xor", "v8muld.ifnn", "fsub"],
        );
        let dest = pick(rng, &["r0", "r1", "ra1", "rb1"]);
        let a = pick(rng, &["r0", "r4", "ra1", "ra15", "x_coord"]);
        let b = pick(rng, &["r1", "r5", "rb1", "rb15", "y_coord", "0.5"]);
        lines.push(format!("{op} {dest}, {a}, {b}"));
    }
}

/// Asks for a texel with two to four writes, and gives the signal that loads it.
fn look_up(rng: &mut Rng, lines: &mut Vec<String>) -> String {
    let tmu = rng.u8(..2);
    lines.push(format!(
        "mov unif_addr, TABLE + {}\nnop\nnop",
        16 * rng.u8(..8)
    ));
    let parameters = pick(rng, &["ts", "rts", "tbs", "rtbs", "bs"]);
    for parameter in parameters.chars() {
        lines.push(format!("mov t{tmu}{parameter}, r{}", rng.u8(..2)));
        compute(rng, lines);
    }
    format!("ldtmu{tmu}")
}

/// A fragment program, or else a loop of lookups that runs long enough to be translated.
fn source(rng: &mut Rng, fragment: bool) -> String {
    let mut lines = vec![format!("mov r0, {}\nitof r1, elem_num", edgy_word(rng))];
    let switch = |name| format!("{name}\nadd r0, r0, r1\nnop");
    let threaded = fragment && rng.bool();
    lines.push(match fragment {
        true => "fmul r0, vary, ra15\nfadd r1, vary, r5".into(),
        false => {
            "mov ra2, 30\n:top\nshl r2, elem_num, 2\nmov r3, TABLE\nadd t0s, r2, r3\nldtmu0".into()
        }
    });
    for _ in 0..rng.usize(1..3) {
        let load = look_up(rng, &mut lines);
        lines.extend(threaded.then(|| switch("thrsw")));
        lines.push(load + "\nxor r0, r0, r4\nadd ra3, ra3, r4");
    }
    lines.extend(threaded.then(|| switch("lthrsw")));
    if fragment {
        let stencil = format!("mov stencil, {}", rng.u32(..));
        let optional = [
            "sbwait",
            &stencil,
            "mov.ifn ms_mask, 0",
            "mov tlbz, r0",
            "loadc",
        ];
        lines.extend(
            optional
                .into_iter()
                .filter(|_| rng.bool())
                .map(String::from),
        );
        compute(rng, &mut lines);
        lines.push("add tlbc, ra3, r4".into());
    } else {
        lines.push("sub.setf ra2, ra2, 1\nbrr.anynz -, r:top\nnop\nnop\nnop".into());
    }
    let source = lines.join("\n") + "\nthrend\nnop\nsbdone";
    match fragment {
        true => source,
        false => source
            .replace("x_coord", "elem_num")
            .replace("y_coord", "rb2"),
    }
}

/// P0 to P3 for a texture near `address`: mostly valid, and sometimes far too large for it.
fn configuration(rng: &mut Rng, address: u32, wild: bool) -> [u32; 4] {
    let format = loop {
        match Format::ALL[rng.usize(..Format::ALL.len())] {
            Format::S16 | Format::S16f | Format::Rgba64 if !wild => {}
            format => break format as u32,
        }
    };
    let mut side = || {
        if rng.u8(..8) == 0 {
            rng.u32(..2048)
        } else {
            rng.u32(1..50)
        }
    };
    let size = side() << 20 | side() << 8;
    let base = if rng.u8(..8) == 0 {
        rng.u32(..)
    } else {
        address
    };
    let words = [
        base & !0xfff | rng.u32(..) & 0xd0f | (format & 15) << 4,
        format >> 4 << 31 | size | rng.u32(..) & 0x8f | rng.u32(..6) << 4,
        rng.u32(..1 << 31),
        rng.u32(..1 << 31),
    ];
    words.map(|word| word ^ u32::from(wild && rng.u8(..8) == 0) << rng.u32(..32))
}

#[derive(Debug, PartialEq)]
struct Outcome {
    result: Result<u64, String>,
    warnings: Vec<Warning>,
    frame: Frame,
    registers: Vec<[u32; 16]>,
}

fn run(builder: &Builder, seed: u64, fragment: bool, damage: usize) -> Outcome {
    let mut emulator = builder.clone().memory(1 << 20).build().unwrap();
    let rng = &mut Rng::with_seed(seed);
    let texels: Vec<_> = (0..4096).map(|_| edgy_word(rng)).collect();
    let base = emulator.upload(&texels).unwrap().address() + 8192;
    let table = [(); 8].map(|()| configuration(rng, base, damage > 0));
    let table = emulator.upload(&table).unwrap().address();
    let source = format!(".set TABLE, {table}\n{}", source(rng, fragment));
    let mut words = assemble(&source).unwrap().words().to_vec();
    for _ in 0..damage {
        let (at, from) = (rng.usize(..words.len()), rng.usize(..words.len()));
        words[at] = match rng.u8(..4) {
            0 => words[from],
            1 => words[at] & !(15 << 60) | rng.u64(1..) << 60,
            2 => words[at] & !(63 << 38) | rng.u64(35..64) << 38,
            _ => words[at] ^ 1 << rng.u8(..64),
        };
    }
    let code = emulator.load(&Program::from_words(words)).unwrap();

    let mut frame = Frame::new(70, 6, [9; 4]).unwrap();
    let result = if fragment {
        let mut draw = Draw::new(&code).depth_test(Compare::LessOrEqual);
        for _ in 0..3 {
            let shape = Rectangle::new(rng.i32(50..64), rng.i32(-2..4), rng.u32(1..20), 4);
            let corners = [(); VARYINGS].map(|()| [(); 3].map(|()| 4.0 * rng.f32() - 2.0));
            draw = draw.rectangle(corners.into_iter().fold(shape, Rectangle::varying));
        }
        draw.run(&mut emulator, &mut frame)
    } else {
        emulator.run(&code, [[0]])
    };
    let qpu = emulator.qpu(0);
    let files = (0..4).map(|n| qpu.register(laneway_qpu::isa::Reg::a(n)));
    Outcome {
        registers: (0..6).map(|n| qpu.accumulator(n)).chain(files).collect(),
        result: (result.map(|stats| stats.instructions)).map_err(|error| error.to_string()),
        warnings: emulator.take_warnings(),
        frame,
    }
}

/// Says whether the program ran to its end.
fn compare(seed: u64, damage: usize) -> bool {
    let mut base = Emulator::builder()
        .step_limit(3000)
        .check_hazards(seed.is_multiple_of(5));
    if seed % 3 == 1 {
        base = base.seed(seed);
    } else if seed % 7 == 2 {
        base = base.timed(Model::PI_2);
    }
    let run = |builder: &Builder| run(builder, seed, seed % 4 != 3, damage);
    let expected = run(&base.clone().engine(Engine::Reference));
    for builder in fast_engines(&base) {
        assert_eq!(run(&builder), expected, "seed {seed}, {builder:?}");
    }
    expected.result.is_ok()
}

#[test]
fn random_programs_match_the_reference() {
    for seed in seeds(32) {
        assert!(compare(seed, 0), "seed {seed} did not run to its end");
    }
}

#[test]
fn damaged_programs_and_textures_do_no_harm() {
    let outcomes: Vec<_> =
        (seeds(100).map(|seed| compare(seed, 1 + seed as usize % 7 / 3))).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}
