//! Includes, encodings of text, output formats and the build helper.

use std::fs;
use std::path::PathBuf;

use laneway_qpu::asm::Assembler;
use laneway_qpu::build::Build;
use laneway_qpu::{Program, assemble};
use tempfile::TempDir;

use crate::data;

fn put(dir: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = dir.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let dir = TempDir::new().unwrap();
    for name in ["saxpy.qasm", "saxpy.hex"] {
        let clean = fs::read_to_string(data(name)).unwrap();
        let utf16 = format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let variants: [Vec<u8>; 7] = [
            clean.replace('\n', "\r\n").into(),
            clean.replace('\n', "\r").into(),
            format!("\u{feff}{}", clean.trim_end()).into(),
            clean.replace(' ', "\t").into(),
            clean.replace(' ', "\u{a0}").into(),
            [b"\xef\xbb\xbf# caf\xe9 \x85 nop\n", clean.as_bytes()].concat(),
            utf16,
        ];
        for variant in variants {
            let program = Program::load(put(&dir, name, variant)).unwrap();
            assert_eq!(program.words(), Program::load(data(name)).unwrap().words());
        }
    }
}

#[test]
fn includes_are_found_beside_the_file_on_the_path_and_in_memory() {
    let dir = TempDir::new().unwrap();
    put(&dir, "src/sub/a.qinc", ".include \"b.qinc\"");
    put(&dir, "src/sub/b.qinc", ".byte 1");
    put(&dir, "lib/b.qinc", ".byte 2");
    let source =
        ".include \"sub/a.qinc\"\n.include <b.qinc>\n.include \"c\"\n.include \"../no/vc4.qinc\"";
    let assembler = Assembler::new()
        .include_dir(dir.path().join("lib"))
        .include_text("c", ".byte 3");
    let program = assembler
        .assemble_file(put(&dir, "src/main.qasm", source))
        .unwrap();
    assert_eq!(program.words(), [0x03_0201]);

    let missing = assemble(".include \"absent.qinc\"")
        .unwrap_err()
        .to_string();
    assert!(missing.contains("cannot find `absent.qinc`"), "{missing}");
}

#[test]
fn an_include_cycle_is_an_error_unless_a_guard_ends_it() {
    let dir = TempDir::new().unwrap();
    put(&dir, "b.qinc", ".include \"./a.qasm\"");
    let cycle = Program::load(put(&dir, "a.qasm", ".include \"b.qinc\""))
        .unwrap_err()
        .to_string();
    assert!(cycle.contains("include cycle"), "{cycle}");

    let guarded = ".ifset ONCE\n.else\n.set ONCE, 1\n.include \"b.qinc\"\nnop\n.endif";
    assert_eq!(
        Program::load(put(&dir, "a.qasm", guarded))
            .unwrap()
            .words()
            .len(),
        1
    );
}

#[test]
fn cut_and_foreign_files_are_refused_with_their_place() {
    let dir = TempDir::new().unwrap();
    for (name, bytes, reason) in [
        (
            "a.bin",
            &[0; 13][..],
            "a.bin: the program is cut short: the word at byte 8 has only 5",
        ),
        (
            "a.hex",
            b"0x009e7000, 0x100009e7,\n0x009e7000,\n",
            "a.hex:2:1",
        ),
        ("a.hex", b"0x009e7000, 0x1000", "cut short"),
        (
            "a.hex",
            b"0x009e7000, 0x1100009e7,",
            "expected a 32-bit number",
        ),
        ("a.hex", b"0x009e7000, /* 0x100009e7,", "never closed"),
        ("a.qasm", b"\x00\x70\x9e\x00", "binary data"),
    ] {
        let error = Program::load(put(&dir, name, bytes))
            .unwrap_err()
            .to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn text_formats() {
    let program = assemble("nop\n::end").unwrap();
    assert_eq!(program.to_hex(), "0x009e7000, 0x100009e7,\n");
    assert_eq!(
        Program::from_hex("/* a */ 0x9e7000, 0X100009E7 // b\n")
            .unwrap()
            .words(),
        program.words()
    );
    assert_eq!(
        program.to_c("2d-blur"),
        "#include <stdint.h>\n\n#define qpu_2d_blur_end 0x8\n\
         const uint32_t qpu_2d_blur[2] = {\n    0x009e7000, 0x100009e7,\n};\n"
    );
    let rust = program.to_rust("blur");
    assert!(rust.contains("pub const BLUR_END: u32 = 0x8;"), "{rust}");
    assert!(
        rust.ends_with("pub static BLUR: [u64; 1] = [\n    0x100009e7_009e7000,\n];\n"),
        "{rust}"
    );
}

#[test]
fn a_map_gives_a_binary_its_source_back_unless_it_is_stale() {
    let dir = TempDir::new().unwrap();
    let source = Program::load(data("barrier_call.qasm")).unwrap();
    let binary = put(&dir, "a.bin", source.to_bytes());
    put(&dir, "a.bin.map", source.to_map());
    let loaded = Program::load(&binary).unwrap();
    assert_eq!(loaded.label("square"), source.label("square"));
    assert_eq!(loaded.location(32).unwrap().expansions().count(), 3);
    assert_eq!(loaded.to_map(), source.to_map());

    let stale = Program::load(put(&dir, "a.bin", &source.to_bytes()[8..])).unwrap();
    assert!(stale.location(0).is_none());
    assert!(stale.warnings().to_string().contains("not the source map"));
}

#[test]
fn the_build_helper_writes_clean_kernels_and_fails_on_a_hazard() {
    let (kernels, out) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let build = Build::new().dir(kernels.path()).out_dir(out.path());
    let good = put(&kernels, "good.qasm", "thrend\nnop\nnop");
    put(&kernels, "notes.txt", "not assembly");
    assert!(build.try_compile().unwrap().is_empty());
    assert_eq!(
        fs::read(out.path().join("good.bin")).unwrap(),
        Program::load(good).unwrap().to_bytes()
    );
    assert!(
        fs::read_to_string(out.path().join("good.rs"))
            .unwrap()
            .contains("static GOOD: [u64; 3]")
    );

    put(
        &kernels,
        "bad.qasm",
        "mov ra0, 1\nmov r0, ra0\nthrend\nnop\nnop",
    );
    assert!(
        build
            .try_compile()
            .unwrap_err()
            .to_string()
            .contains("bad.qasm:2:1")
    );
    assert!(!out.path().join("bad.bin").exists());
}

#[test]
fn a_program_lists_every_file_that_was_read() {
    let dir = TempDir::new().unwrap();
    let main = put(
        &dir,
        "k.qasm",
        ".include \"a.qinc\"\n.include \"vc4.qinc\"\n.include \"a.qinc\"",
    );
    let [a, b] = [("a.qinc", ".include \"b.qinc\""), ("b.qinc", "nop")]
        .map(|(name, text)| put(&dir, name, text));
    let program = Program::load(&main).unwrap();
    assert_eq!(Vec::from_iter(program.inputs()), [&main, &a, &b]);

    let [binary, map] = [
        ("k.bin", program.to_bytes()),
        ("k.bin.map", program.to_map().into()),
    ]
    .map(|(name, bytes)| put(&dir, name, bytes));
    assert_eq!(
        Vec::from_iter(Program::load(&binary).unwrap().inputs()),
        [&binary, &map]
    );
}
