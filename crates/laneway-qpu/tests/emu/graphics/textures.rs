//! Lookups against addresses worked out by hand, and against a plain sampler.

use std::array::from_fn;

use fastrand::Rng;
use laneway_qpu::emu::texture::{Filter, Format, Texture, Wrap};
use laneway_qpu::emu::{Buffer, Concern, Emulator, FaultKind};

use super::plain::{Picture, distance, mix};
use super::{checked, load, noise};

/// P1's bits for the nearest texel, magnified or minified.
const NEAREST: u32 = 1 << 7 | 1 << 4;
/// The same, from the nearest mipmap level.
const NEAREST_LEVEL: u32 = 1 << 7 | 2 << 4;
/// P2 for a level of detail that is the bias alone.
const BIAS_ONLY: u32 = 1 << 30 | 1;

/// A program that makes one lookup, with every parameter.
struct Probe {
    emulator: Emulator,
    code: Buffer,
}

impl Probe {
    fn new(loads: usize) -> Self {
        let mut emulator = checked();
        let body = format!(
            "shl r3, elem_num, 3 | add r3, r3, unif | mov t0s, r3 | add t0s, r3, 4
             ldtmu0 | mov r0, r4; ldtmu0 | mov r1, r4 | mov r2, unif | mov r3, {}
             mov t1r, r3 | mov t1t, r1 | mov t1b, r2 | mov t1s, r0 {}",
            u32::from_le_bytes(Picture::BORDER),
            "| mov r0, r4; ldtmu1".repeat(loads)
        );
        let code = load(&mut emulator, &body);
        Self { emulator, code }
    }

    fn look_up(&mut self, [p0, p1, p2]: [u32; 3], points: [[f32; 2]; 16], bias: f32) -> [u32; 16] {
        let points = self.emulator.upload(&points).unwrap();
        let uniforms = [points.address(), bias.to_bits(), p0, p1, p2, 0];
        self.emulator.run(&self.code, [uniforms]).unwrap();
        self.emulator.free(points);
        self.emulator.qpu(0).accumulator(4)
    }

    /// What the texel at `x`, `y` of a level gives, in a texture that lies at `base`.
    fn texel(&mut self, base: u32, code: u32, size: [u32; 2], level: u32, at: [u32; 2]) -> u32 {
        let p0 = base | (code & 15) << 4 | level;
        let p1 = code >> 4 << 31 | (size[1] % 2048) << 20 | (size[0] % 2048) << 8;
        let point = [0, 1].map(|i| (at[i] as f32 + 0.5) / (size[i] >> level).max(1) as f32);
        let words = [p0, p1 | NEAREST_LEVEL, BIAS_ONLY];
        self.look_up(words, [point; 16], level as f32)[0]
    }
}

#[test]
fn texels_lie_where_the_layouts_put_them() {
    let mut probe = Probe::new(1);
    // Each word holds its distance in bytes from the base, which is 64 KiB in.
    let words: Vec<_> = (-0x4000..0x4000).map(|word| 4 * word).collect::<Vec<i32>>();
    let base = probe.emulator.upload(&words).unwrap().address() + 0x10000;
    let (tiled, raster) = (0, 16);
    for (code, size, level, at, offset) in [
        // LT: 4x4 micro-tiles in rows, for as long as either side is 16 or less.
        (tiled, [16, 64], 0, [5, 6], 5 * 64 + 2 * 16 + 4),
        (tiled, [70, 16], 0, [0, 4], 18 * 64),
        (tiled, [2048, 1], 0, [2047, 0], 511 * 64 + 12),
        // T: the sub-tiles of an even row, then the next tile.
        (tiled, [17, 17], 0, [4, 4], 5 * 64),
        (tiled, [64, 64], 0, [0, 16], 1024),
        (tiled, [64, 64], 0, [16, 16], 2048),
        (tiled, [64, 64], 0, [16, 0], 3072),
        (tiled, [64, 64], 0, [32, 0], 4096),
        // An odd row starts from the right, and from its last sub-tile.
        (tiled, [64, 64], 0, [48, 48], 8192),
        (tiled, [64, 64], 0, [48, 32], 8192 + 1024),
        (tiled, [64, 64], 0, [32, 32], 8192 + 2048),
        (tiled, [65, 64], 0, [1, 49], 5 * 4096 + 3072 + 16 + 4),
        // Levels lie below the base, and are stored as if the sides were powers of two.
        (tiled, [64, 64], 1, [0, 16], -4096 + 1024),
        (tiled, [64, 64], 2, [0, 4], -4096 - 1024 + 256),
        (tiled, [64, 64], 6, [0, 0], -4096 - 1024 - 256 - 3 * 64),
        (tiled, [20, 20], 1, [0, 4], -1024 + 256),
        // Raster rows are padded to 16 bytes.
        (raster, [33, 40], 0, [2, 3], 3 * 144 + 8),
    ] {
        let found = probe.texel(base, code, size, level, at) as i32;
        assert_eq!(found, offset, "{at:?} of level {level} of {size:?}");
    }
    let warnings = probe.emulator.take_warnings();
    assert_eq!(
        Vec::from_iter(warnings.iter().map(|w| w.concern)),
        [Concern::RasterTexture(Format::Rgba32r)]
    );
}

#[test]
fn each_format_decodes_its_bits() {
    let mut probe = Probe::new(1);
    let memory = probe.emulator.allocate(4096).unwrap();
    // The type, the first texel's bytes, and what r4 gets.
    for (code, bytes, expected) in [
        (1, &[1u8, 2, 3, 4][..], [1, 2, 3, 255]),
        (2, &[0x34, 0x12], [0x11, 0x22, 0x33, 0x44]),
        (3, &[0x03, 0xfc], [255, 132, 8, 255]),
        (4, &[0x01, 0xfc], [255, 130, 8, 255]),
        (5, &[7], [7, 7, 7, 255]),
        (6, &[7], [0, 0, 0, 7]),
        (7, &[7, 9], [7, 7, 7, 9]),
        (9, &[0x01, 0x3c], [0x01, 0x3c, 0, 0]),
        (10, &[7], [7, 0, 0, 0]),
        (11, &[7, 9], [7, 9, 0, 0]),
        (12, &[1], [255; 4]),
        (13, &[0x95], [0, 0, 0, 0x55]),
        (14, &[1], [0, 0, 0, 255]),
        (17, &[1, 2, 3, 4], [1, 2, 4, 255]),
    ] {
        probe.emulator.write(&memory, bytes);
        let found = probe.texel(memory.address(), code, [4, 4], 0, [0, 0]);
        assert_eq!(found.to_le_bytes(), expected, "type {code}");
    }
    let warnings = probe.emulator.take_warnings();
    assert_eq!(warnings[0].concern, Concern::GuessedFormat(Format::S16f));
}

#[test]
fn narrow_texels_fill_wider_micro_tiles() {
    let mut probe = Probe::new(1);
    // For each type, the bit at which texel (33, 17) of 40x64 starts.
    for (code, bit) in [
        (7, (2048 + 16 + 2) * 8),
        (6, (3072 + 8 * 64 + 8 + 1) * 8),
        (13, (2 * 3 + 2) * 512 + (16 + 1) * 4),
        (14, 2 * 512 + 64 + 33),
    ] {
        // Only the lowest bit of its alpha is set.
        let bit = bit + if code == 7 { 8 } else { 0 };
        let mut bytes = [0u8; 8192];
        bytes[bit / 8] = 1 << (bit % 8);
        let base = probe.emulator.upload(&bytes).unwrap().address();
        assert_ne!(probe.texel(base, code, [40, 64], 0, [33, 17]), 0, "{code}");
    }
}

#[test]
fn pictures_survive_every_format_and_size() {
    for &format in Format::ALL {
        let mut probe = Probe::new(if format == Format::Rgba64 { 2 } else { 1 });
        for [width, height] in [[1, 1], [7, 5], [131, 67]] {
            // Every format holds black and white exactly, and a pair's shared U and V are these.
            let pixel = |[r, ..]: [u8; 4]| match (format, if r < 128 { 0 } else { 255 }) {
                (Format::Yuyv, y) => [y, 1, 2, 0],
                (_, grey) => [grey; 4],
            };
            let pixels: Vec<_> = noise(1, width * height).into_iter().map(pixel).collect();
            let texture = Texture::new(width, height, &pixels).format(format);
            let texture = texture.filter(Filter::Nearest, Filter::Nearest);
            let [p0, p1] = texture.upload(&mut probe.emulator).unwrap().uniforms();
            let index = |lane: usize| (lane as u32 * 577 + width - 1) % (width * height);
            let centre = |at: u32, size: u32| (at as f32 + 0.5) / size as f32;
            let points =
                from_fn(index).map(|i| [centre(i % width, width), centre(i / width, height)]);
            let expected = from_fn(|lane| match (format, pixels[index(lane) as usize][0]) {
                (Format::Yuyv, y) => 0xff02_0100 | u32::from(y),
                (Format::Rgbx8888 | Format::Rgb565 | Format::L8 | Format::Bw1, 0) => 0xff00_0000,
                (_, 0) => 0,
                (Format::A8 | Format::A4 | Format::A1, _) => 0xff00_0000,
                (Format::S8, _) => 0xff,
                (Format::S16, _) => 0xffff,
                (Format::S16f, _) => 0x3c00,
                (Format::Rgba64, _) => 0x3c00_3c00,
                _ => !0,
            });
            let found = probe.look_up([p0, p1, 0], points, 0.0);
            assert_eq!(found, expected, "{format} at {width}x{height}");
        }
        let warnings = probe.emulator.take_warnings();
        let concerns = Vec::from_iter(warnings.iter().map(|warning| warning.concern));
        let (raster, guessed) = (
            Concern::RasterTexture(format),
            Concern::GuessedFormat(format),
        );
        let expected = match format {
            Format::Yuyv => vec![raster, guessed],
            Format::Rgba32r => vec![raster],
            Format::S16f | Format::S8 | Format::S16 => vec![guessed],
            _ => vec![],
        };
        assert!(concerns.iter().all(|found| expected.contains(found)));
        assert!(expected.iter().all(|concern| concerns.contains(concern)));
    }
}

#[test]
fn half_floats_are_blended_and_take_two_loads() {
    let mut probe = Probe::new(2);
    let texels: [u16; 8] = [0x3c00, 0x4000, 0xbc00, 0, 0x4200, 0x4000, 0, 0x4400];
    let base = probe.emulator.upload(&texels).unwrap().address();
    let second = probe.look_up([base | 15 << 4, 1 << 20 | 2 << 8, 0], [[0.5; 2]; 16], 0.0);
    let first = probe.emulator.qpu(0).accumulator(0);
    assert_eq!((first[0], second[0]), (0x4000_4000, 0x4000_b800));
}

#[test]
fn wrapping_and_filtering_match_a_plain_sampler() {
    const WRAPS: [Wrap; 4] = [Wrap::Repeat, Wrap::Clamp, Wrap::Mirror, Wrap::Border];
    let (mut probe, mut rng) = (Probe::new(1), Rng::with_seed(0));
    let picture = Picture::noise(37, 21);
    for case in 0..32 {
        let wrap = [WRAPS[case % 4], WRAPS[case / 4 % 4]];
        let filter = [Filter::Linear, Filter::Nearest][case / 16];
        let texture = Texture::new(37, 21, &picture.pixels).wrap(wrap[0], wrap[1]);
        let texture = texture.filter(filter, filter).upload(&mut probe.emulator);
        let [p0, p1] = texture.unwrap().uniforms();
        assert_eq!(p1 & 0xff, case as u32 % 16 + NEAREST * (case as u32 / 16));
        for reach in [1.1, 6.0] {
            let points = from_fn(|_| from_fn(|_| 0.5 + (rng.f32() - 0.5) * reach));
            for (found, point) in probe.look_up([p0, p1, 0], points, 0.0).iter().zip(points) {
                let expected = picture.sample(point.map(f64::from), wrap, filter);
                let error = distance(found.to_le_bytes(), expected);
                assert!(error <= 0.501, "{wrap:?} {filter:?} at {point:?}");
            }
        }
    }
}

#[test]
fn flipping_turns_the_rows_over() {
    let mut probe = Probe::new(1);
    let base = probe.emulator.upload(&[1, 0, 0, 0, 2]).unwrap().address();
    let p1 = 2 << 20 | 1 << 8 | NEAREST;
    let top = [0, 1 << 8].map(|flip| probe.look_up([base | flip, p1, 0], [[0.1; 2]; 16], 0.0)[0]);
    assert_eq!(top, [1, 2]);
}

#[test]
fn each_quad_picks_its_level_from_its_own_spread() {
    let mut probe = Probe::new(1);
    let picture = Picture::noise(64, 32);
    let levels: Vec<_> = (0..7).map(|number| picture.level(number)).collect();
    // The texels from lane to lane in each quad: along s, and along t.
    let steps = [[0.5, 0.25], [1.0, 2.6], [7.0, 0.0], [900.0, 3.0]];
    let points: [[f32; 2]; 16] = from_fn(|lane| {
        let ([along_s, along_t], x, y) = (steps[lane / 4], lane % 2, lane / 2 % 2);
        [
            0.3 + along_s * x as f32 / 64.0,
            0.6 + along_t * y as f32 / 32.0,
        ]
    });
    let filters = [Filter::Linear, Filter::Nearest];
    for case in 0..16 {
        let [magnify, minify, between] = [1, 2, 4].map(|bit| filters[case / bit % 2]);
        let bias = [0.0, -0.7][case / 8];
        let texture = Texture::new(64, 32, &picture.pixels).filter(magnify, minify);
        let texture = texture.mipmaps(between).upload(&mut probe.emulator);
        let [p0, p1] = texture.unwrap().uniforms();
        assert_eq!(p1 >> 4 & 7, [5, 3, 4, 2][case / 2 % 4]);
        let found = probe.look_up([p0, p1, 0], points, bias);
        for lane in 0..16 {
            let [along_s, along_t] = steps[lane / 4];
            let detail = f64::from(along_s.max(along_t).log2() + bias).min(6.0);
            let point = points[lane].map(f64::from);
            let sample =
                |n: f64, filter| levels[n as usize].sample(point, [Wrap::Repeat; 2], filter);
            let expected = match between {
                _ if detail <= 0.0 => sample(0.0, magnify),
                Filter::Nearest => sample(detail.round(), minify),
                Filter::Linear => {
                    let [finer, coarser] = [detail.floor(), detail.ceil()];
                    mix(
                        sample(finer, minify),
                        sample(coarser, minify),
                        detail.fract(),
                    )
                }
            };
            let error = distance(found[lane].to_le_bytes(), expected);
            assert!(error <= 0.51, "case {case}, lane {lane}: off by {error}");
        }
    }
    assert_eq!(probe.emulator.take_warnings(), []);
}

#[test]
fn what_is_not_modelled_is_named() {
    use FaultKind::{Undefined, Unmodelled};
    let lookup = "mov t0t, 0 | mov t0b, 0 | mov t0s, 0";
    for (body, uniforms, kind, name) in [
        (lookup, [1 << 9, 0, 0], Unmodelled, "cube maps"),
        (lookup, [8 << 4, 0, 0], Unmodelled, "ETC1"),
        (lookup, [0, 0, 2 << 30], Unmodelled, "child image"),
        (lookup, [15 << 4, 3, 0], Unmodelled, "border"),
        (lookup, [2 << 4, 1 << 31, 0], Undefined, "texture type"),
        (lookup, [0, 6 << 4, 0], Undefined, "minification filter"),
        (lookup, [11 << 4, 0, 0], Undefined, "s16"),
        ("mov t0t, 0 | mov t0s, unif", [0; 3], Undefined, "uniform"),
        (
            "mov t0t, 0 | mov t0t, 0 | mov t0t, 0 | mov t0t, 0",
            [0; 3],
            Undefined,
            "fourth",
        ),
        ("mov r0, vary", [0; 3], Unmodelled, "a varying outside"),
        ("mov r0, x_coord", [0; 3], Unmodelled, "position"),
        ("mov tlbc, 0", [0; 3], Unmodelled, "tile buffer outside"),
        ("loadc", [0; 3], Unmodelled, "tile buffer outside"),
        ("thrsw", [0; 3], Unmodelled, "thread switch outside"),
    ] {
        let mut emulator = checked();
        let code = load(&mut emulator, body);
        let error = emulator.run(&code, [uniforms]).unwrap_err();
        assert_eq!(error.fault().unwrap().kind(), kind, "{error}");
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn impossible_textures_are_refused() {
    let mut emulator = checked();
    for (width, height, cause) in [(0, 1, "not 0x1"), (2049, 1, "2048"), (2, 2, "1 pixels")] {
        let error = Texture::new(width, height, &[[0; 4]]).upload(&mut emulator);
        assert!(error.unwrap_err().to_string().contains(cause));
    }
}
