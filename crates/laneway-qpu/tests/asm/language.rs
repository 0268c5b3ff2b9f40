//! The language, each feature against the plain text that it must equal.

use laneway_qpu::asm::{Assembler, Dialect};
use laneway_qpu::{Expansion, assemble};

/// ` |> ` stands for a line break.
fn words(dialect: Dialect, source: &str) -> Vec<u64> {
    let source = source.replace(" |> ", "\n");
    Assembler::new()
        .dialect(dialect)
        .assemble("test.qasm", &source)
        .unwrap()
        .words()
        .to_vec()
}

#[track_caller]
fn assert_same(pairs: &[(&str, &str)]) {
    for (source, plain) in pairs {
        assert_eq!(
            words(Dialect::Vc4asm, source),
            words(Dialect::Vc4asm, plain),
            "{source}"
        );
    }
}

#[track_caller]
fn assert_words(dialect: Dialect, pairs: &[(&str, u64)]) {
    for &(source, word) in pairs {
        assert_eq!(
            format!("{:016x?}", words(dialect, source)),
            format!("[{word:016x}]"),
            "{source}"
        );
    }
}

#[test]
fn integer_expressions() {
    for (expression, value) in [
        ("1 + 2 * 3 << 1 | 1", 15_i64),
        ("-7 / 2", -3),
        ("-7 % 4", -3),
        ("2 ** 3 ** 2", 64),
        ("-2 ** 2", 4),
        ("0x1F + 0o17 + 0b101 + 010 + 09", 31 + 15 + 5 + 8 + 9),
        ("-16 >> 2", -4),
        ("-1 >>> 60", 15),
        ("1 << 64", 0),
        ("1 >>< 1", 0x8000_0000),
        ("0x80000001 ><< 4", 0x18),
        ("(3 <=> 5) + 10 * (5 <=> 3)", 9),
        ("(1 == 1.0) + 2 * (1 === 1.0) + 4 * (1 !== 1.0)", 5),
        ("5 !^ 3", !6),
        (
            "(2 && 3) + 2 * (2 ^^ 3) + 4 * (0 !^^ 0) + 8 * (0 || 7) + 16 * !0",
            29,
        ),
        ("0 && 1 / 0 || 1 || max(1 / 0, 2)", 1),
        ("ceil 1.5 + floor(-1.5) + abs -3", 3),
        ("ra3 + 1 == ra4 && ra3 != rb3 && r1 < r2", 1),
        ("min(3, 4) * 10 + max(3, 4)", 34),
        ("ilog2(1023) * 100 + countBits(-1)", 964),
        ("reverseBits(0b0011, 4) + reverseBits64(1 << 63)", 13),
        (
            "isRegfileA(ra1) + isRegfileB(ra1) + isAccu(r4) + isWritable(r4) + isSmallImmd(2.0)",
            3,
        ),
        ("vpm_setup(16, -1, v16l(16, 3, 1))", 0x3_f527),
        ("vdw_setup_0(128, 4, dma_v8p(2, 1, 3))", 0x8004_010f),
        ("vdr_setup_0(3, 16, 2, vdr_v32(16, 5, 6))", 0x8302_0856),
    ] {
        assert_eq!(
            words(Dialect::Vc4asm, &format!(".long {expression}")),
            [value as u64],
            "{expression}"
        );
    }
}

#[test]
fn float_expressions() {
    for (expression, value) in [
        ("1.0e-3", 1e-3),
        ("1e3 + .5 + 2.", 1002.5),
        ("7 / 2.0", 3.5),
        ("2 ** -1", 0.5),
        ("sqrt 16 + exp(0) + log2(8) + cos(M_PI)", 7.0),
        ("1. / 0.", f64::INFINITY),
    ] {
        assert_eq!(
            words(Dialect::Vc4asm, &format!(".double {expression}")),
            [f64::to_bits(value)],
            "{expression}"
        );
    }
}

#[test]
fn names_functions_macros_loops_and_conditionals() {
    assert_same(&[
        (".set x, ra1.16a |> mov x, x", "mov ra1.16a, ra1.16a"),
        (".set base, ra1 |> mov r0, base + 1.8b", "mov r0, ra2.8b"),
        (
            ".set x, 1 |> .local |> .lset x, 2 |> .int x |> .endloc |> .int x",
            ".int 2, 1",
        ),
        (
            ".set x, 1 |> .set f(a) a + x |> .set x, 2 |> .long f(10)",
            ".long 12",
        ),
        (
            ".set h32(y) 7 |> .const max, 1 |> .long h32(0) + max",
            ".long 8",
        ),
        (
            ".func f(n) |> .if n < 2 |> 1 |> .else |> n * f(n - 1) |> .endif |> .endf |> .long f(10)",
            ".long 3628800",
        ),
        (
            ".macro inner |> .long y |> .endm |> .macro outer, y |> inner |> .endm |> outer 3",
            ".long 3",
        ),
        (
            ".macro m |> nop |> .endm |> .macro m |> thrend |> .endm |> m",
            "thrend",
        ),
        (
            ".macro down, n |> .if n |> .byte n |> down n - 1 |> .endif |> .endm |> down 3",
            ".byte 3, 2, 1",
        ),
        (
            ".rep i, 2 |> .rep j, 2 |> .lconst k, 2 * i + j |> .short k |> .endr |> .endr",
            ".short 0, 1, 2, 3",
        ),
        (
            ".foreach r, r0, rb3 |> mov r, 1 |> .endfor",
            "mov r0, 1 |> mov rb3, 1",
        ),
        (
            ".if 0 |> ?! |> .elseif 0 |> bkpt |> .elseif 2 |> nop |> .else |> bkpt |> .endif",
            "nop",
        ),
        (
            ".set x, 0 |> .unset x |> .ifset x |> bkpt |> .else |> nop |> .endif",
            "nop",
        ),
    ]);
}

#[test]
fn labels() {
    assert_same(&[
        (
            "a: nop |> brr -, r:a |> brr -, :b + 8 |> :b",
            "nop |> brr -, -40 |> brr -, -16",
        ),
        (
            ":1 |> nop |> :1 brr -, r:1 |> brr -, r:1b |> brr -, r:1f |> :1",
            "nop |> brr -, -32 |> brr -, -40 |> brr -, -24",
        ),
        (
            "mov r0, :b - :a |> :a |> nop |> nop |> :b",
            "mov r0, 16 |> nop |> nop",
        ),
        (
            ".rep i, (:b - :a) / 8 |> bkpt |> .endr |> :a |> nop |> :b",
            "bkpt |> nop",
        ),
    ]);
    let program = assemble(".global late\n::first\nnop\n:1\n:middle\nnop\nlate:").unwrap();
    let labels: Vec<_> = program
        .labels()
        .iter()
        .map(|l| (l.name.as_str(), l.address, l.exported))
        .collect();
    assert_eq!(
        labels,
        [("first", 0, true), ("middle", 8, false), ("late", 16, true)]
    );
}

#[test]
fn merging_and_moving_words() {
    assert_same(&[
        (
            "mov r0, 5; |> ;mov r1, r2; |> ;ldtmu0",
            "mov r0, 5; mov r1, r2 |> ldtmu0",
        ),
        (
            ".macro m |> ;mov r1, r2 |> .endm |> mov r0, r3; |> m",
            "mov r0, r3; mov r1, r2",
        ),
        ("mov r0, ra1; |> ;mov r1, ra2", "mov r0, ra1 |> mov r1, ra2"),
        (
            "mov r0, r3; |> : |> ;mov r1, r2",
            "mov r0, r3 |> mov r1, r2",
        ),
        (
            "mov r0, r3; |> :a |> ;mov r1, r2",
            "mov r0, r3 |> mov r1, r2",
        ),
        ("mov r0, r3 |> ;mov r1, r2", "mov r0, r3 |> mov r1, r2"),
        (
            ":a |> nop |> bkpt |> :b |> .back 2 |> brr -, r:b |> .endb |> brr -, r:a",
            "brr -, -8 |> nop |> bkpt |> brr -, -56",
        ),
        (
            ".clone :a, 2 |> :a |> bkpt |> thrend",
            "bkpt |> thrend |> bkpt |> thrend",
        ),
    ]);
}

#[test]
fn data() {
    assert_words(
        Dialect::Vc4asm,
        &[
            (
                ".byte 1, -1 |> .short 0x302 |> .int -2",
                0xffff_fffe_0302_ff01,
            ),
            (".half 1, -2.5, 65504, 2.0 ** -24", 0x0001_7bff_c100_3c00),
            (".byte 1 |> .align 4 |> .byte 2", 0x2_0000_0001),
        ],
    );
    assert_same(&[(
        ".int 1 |> .align 16 |> :a |> brr -, r:a",
        ".long 1 |> nop |> brr -, -32",
    )]);
    assert_same(&[(".byte 1 |> :a |> brr -, r:a", ".long 1 |> brr -, -32")]);
}

#[test]
fn constants_that_share_a_word() {
    assert_same(&[
        ("mov r0, 0; mov rb1, 0", "ldi r0, rb1, 0"),
        ("mov r0, 8; mov r1, 64", "or r0, 8, 8; mul24 r1, 8, 8"),
        (
            "add r0, r1, 15; mov r2, 30",
            "add r0, r1, 15; v8adds r2, 15, 15",
        ),
        ("mov r0, 0; ldtmu0", "xor r0, rb39, rb39; ldtmu0"),
        ("add r0, r1, 16", "sub r0, r1, -16"),
        ("sub r0, r1, r1", "ldi r0, 0"),
        ("mov r0 << 1, r1", "mov r0, r1 >> 1"),
        ("mov ra0.16af, r1", "fmin ra0.16a, r1, r1"),
        (
            "add.pack8a.unpack16b ra0, r1, ra1",
            "add ra0.8a, r1, ra1.16b",
        ),
    ]);
}

#[test]
fn forms_that_vc4asm_gets_wrong() {
    assert_same(&[
        ("nop; mov.ifz r0, 5", "ldi.ifz r0, 5"),
        ("mov.ifz r0, 25", "ldi.ifz r0, 25"),
        (".float 1.0, 2.0", ".int 0x3f800000, 0x40000000"),
        ("fmul r0.8a, r1, r2", "fmul r0.8asf, r1, r2"),
        (
            "fmul r0.8888s, r1, r2 |> fmul r0.8888sf, r1, r2",
            "fmul r0.8888, r1, r2 |> fmul r0.8888, r1, r2",
        ),
        ("add.pack16bs ra0, r1, r2", "add ra0.16bs, r1, r2"),
        ("mov r0, r1, r2", "mov r0, r2; mov r1, r2"),
        ("mov r0, r1 >> r5", "mov r0, r1 << r5"),
        (
            ".func two() |> 2 |> .endf |> .rep i, two() |> nop |> .endr",
            "nop |> nop",
        ),
    ]);
    assert_words(
        Dialect::Vc4asm,
        &[("nop; v8subs r0, r1, r1", 0x1000_49e0_e09e_7009)],
    );
}

#[test]
fn the_spellings_of_the_2014_overview() {
    assert_words(
        Dialect::Vc4asm,
        &[
            (
                "add r0, r1, r2; fmul ra0, r2, r3; ldtmu0",
                0xa002_5800_2c9e_7293,
            ),
            ("mov r0, unif", 0x1002_0827_1582_7d80),
            ("mov r0, r1 << 8", 0xd000_49e0_809f_8009),
            ("mov.nz r0, r1", 0x1006_0827_159e_7240),
            ("bra.anyz -, ra0", 0xf024_09e7_0000_0000),
        ],
    );
}

/// The words are those of qpuasm.js.
#[test]
fn the_setups_of_early_sources() {
    assert_same(&[(
        "mov vw_setup, vpm_setup(64, 1, h32(3, 0))",
        "mov vw_setup, 0x1a03",
    )]);
    assert!(laneway_qpu::assemble("mov r0, h32(3, 1)").is_err());
}

#[test]
fn the_qpuasm_dialect() {
    assert_words(
        Dialect::Qpuasm,
        &[
            ("/* note */ mov r0, 1 // note", 0xd002_0827_159c_1fc0),
            ("mov r0, 0", 0xd002_0827_159c_0fc0),
            ("ldi r0, 1.5", 0xe002_0827_0000_0001),
            ("ldi r0, 7/2*2", 0xe002_0827_0000_0007),
            ("ldi r0, 1<<31>>31", 0xe002_0827_ffff_ffff),
            ("ldi r0, end |> end:", 0xe002_0827_0000_0008),
            ("v8adds r0, r1, r2", 0x1002_0827_1e9e_7280),
            ("nop; mov.setf r0, r1", 0x1000_69e0_809e_7009),
            ("nop; mov ra0.8a, r1", 0x1140_59c0_809e_7009),
            ("xor r0, r1, r1", 0x1002_0827_169e_7240),
            ("sacq -, 1", 0xe802_09e7_0000_0011),
            ("brr -, 64", 0xf0f8_09e7_0000_0020),
            ("brr rb2, +64", 0xf0f8_10a7_0000_0040),
            ("bra rb2, 64", 0xf0f0_09c2_0000_0040),
            ("bra -, ra2+8", 0xf0f4_49e7_0000_0008),
        ],
    );
}

#[test]
fn ifnc_means_carry_clear_only_to_broadcom() {
    let source = "mov.ifnc r0, r1 @ \"mul_used\", 0";
    assert_eq!(
        words(Dialect::Broadcom, source),
        words(Dialect::Vc4asm, "mov.ifcc r0, r1")
    );
    assert_eq!(
        words(Dialect::Vc4asm, source),
        words(Dialect::Vc4asm, "mov.ifnn r0, r1")
    );
    assert!(
        assemble(source)
            .unwrap()
            .warnings()
            .to_string()
            .contains("N clear")
    );
}

#[test]
fn the_source_map_leads_through_macros_and_loops() {
    let program = assemble(".macro m\n  nop\n.endm\n.rep i, 2\n  m\n.endr\nthrend").unwrap();
    let location = program.location(8).unwrap();
    assert_eq!(
        (location.line(), location.column(), location.text()),
        (2, 3, "  nop")
    );
    let chain: Vec<_> = location
        .expansions()
        .map(|(why, at)| (why.clone(), at.line()))
        .collect();
    assert_eq!(
        chain,
        [(Expansion::Macro("m".into()), 5), (Expansion::Repeat(1), 4)]
    );
    assert_eq!(program.location(16).unwrap().expansions().count(), 0);
    assert!(program.location(24).is_none());
}
