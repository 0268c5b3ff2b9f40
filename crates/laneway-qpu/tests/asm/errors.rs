//! What the assembler refuses, and what it says.

use laneway_qpu::asm::Assembler;
use laneway_qpu::assemble;

#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (source, reason) in cases {
        let assembler = Assembler::new().work_limit(1_000_000);
        let errors = assembler.assemble("test.qasm", source).expect_err(source);
        let first = errors.iter().next().unwrap();
        assert!(
            first.to_string().contains(reason) && first.line().is_some(),
            "{source}\n{errors}"
        );
    }
}

#[test]
fn what_cannot_be_encoded_says_why() {
    assert_refused(&[
        (
            "add r0, ra1, ra2",
            "two reads of file A in one word: ra1 and ra2",
        ),
        ("read ra1; mov r0, ra2", "two reads of file A"),
        (
            "add r0, ra1, rb1; mov r1, unif",
            "both read ports are taken",
        ),
        (
            "add r0, r1, 1; ldtmu0",
            "the signal `ldtmu0` cannot share a word with a small immediate",
        ),
        (
            "mov r0, r1 >> 1; thrend",
            "cannot share a word with a rotation",
        ),
        (
            "add r0, rb1, 1",
            "a small immediate cannot share a word with a read of rb1",
        ),
        ("add r0, 1, 2", "of another value"),
        ("add r0, r1, 100", "no small immediate"),
        ("add r0, r1, r2; mov r3, 1000", "needs a load"),
        ("ldi r0, 1; ldi r1, 2", "no room for a second value"),
        ("mov ra0, r0; mov ra1, r1", "two writes to file A"),
        (
            "add r0, r1, r2; sub r1, r1, r2",
            "two operations need the add ALU",
        ),
        ("add r0, r1 >> 1, r2 >> 1", "only the mul ALU can rotate"),
        (
            "add r0, r1, r2; fmul.setf r1, r1, r2",
            "only while the add ALU is idle",
        ),
        ("thrend; ldtmu0", "one signal"),
        ("brr -, 0; mov r0, r1", "takes up its whole word"),
        ("bra -, rb0", "ra0 to ra31"),
        ("mov r4, r0", "r4 cannot be written"),
        ("mov r5, r0", "r5rep"),
        ("mov unif, r0", "can only be read"),
        ("mov r0, t0s", "can only be written"),
        ("add rb0.16a, r0, r1", "only on a write to file A"),
        ("add r0, rb0.16a, r1", "only file A and r4"),
        ("add r0, ra0.8a, ra0.8b", "every use of its register"),
        (
            "add r0, ra0.8a, r1; fmul r1, ra0.8a, r2",
            "a float operation reads the register",
        ),
        ("add ra0.16af, r0, r1", "packed as an integer"),
        (
            "fadd ra0.16a, r4.8a, r1",
            "cannot share a word with that pack",
        ),
        ("mov.nz r0, r1, r2", "has one source"),
        ("sacq -, 16", "0 to 15"),
        ("mov r0, 1 << 32", "does not fit in 32 bits"),
        ("mov r0, [-1,3,0,0,0,0,0,0,0,0,0,0,0,0,0,0]", "two bits"),
    ]);
}

#[test]
fn slips_get_a_suggestion() {
    assert_refused(&[
        ("fmull r0, r1, r2", "did you mean `fmul`?"),
        (".set count, 1\nmov r0, cuont", "did you mean `count`?"),
        (".mcaro m", "did you mean `.macro`?"),
        (":again\nbrr -, again", "`r:again`"),
        ("brr -, r:1\n:1", "`r:1f`"),
        ("brr -, r:nowhere", "never defined"),
        (":a\n:a", "defined twice"),
        (".const x, 1\n.set x, 2", "`x` is a constant"),
        (".macro m, a\n.endm\nm 1, 2", "takes 1 argument, not 2"),
        (".rep i, 2\n.endif", "expected `.endr`"),
        (".macro m\nnop", "has no `.endm`"),
        (
            "mov r0, v32(1, 0)",
            "`v32`: a vertical vector starts at a y that is a multiple of 16\n --> test.qasm:1:9",
        ),
        (".error \"no room\"", "no room"),
        (".byte 256", "does not fit in 8 bits"),
        ("?", "means nothing"),
    ]);
}

#[test]
fn endless_and_huge_sources_are_refused() {
    let brackets = format!("mov r0, {}1", "(".repeat(100_000));
    let negations = format!("mov r0, {}1", "~".repeat(100_000));
    assert_refused(&[
        (".macro m\nm\n.endm\nm", "nest more than 200 deep"),
        (".set f(x) f(x)\n.long f(1)", "nest more than 200 deep"),
        (
            ".func f(x)\n.rep i, 1\n.if 1 + (1 + (1 + f(x)))\n.endif\n.endr\n.endf\n.long f(1)",
            "nest",
        ),
        (
            ".func f(x)\n.assert 1 + (1 + f(x))\n.endf\n.long f(1)",
            "nest",
        ),
        (
            ".macro m, n\n.if n\nm n - 1\nm n - 1\n.endif\n.endm\nm 100",
            "expands to more than",
        ),
        (".rep i, 1 << 40\nnop\n.endr", "the limit is"),
        (
            ".rep i, 100000\n.rep j, 100000\n.endr\n.endr",
            "the limit is",
        ),
        (".rep i, -1\n.endr", "cannot repeat"),
        (".rep i, 40\nnop\n.align 1 << 20\n.endr", "longer than"),
        (".long 1 / 0", "division by zero"),
        (".long 1 % 0", "division by zero"),
        (".float 1.0 / 0", "division by zero"),
        (
            ":a\n.rep i, (:b - :a) / 8 + 1\nnop\n.endr\n:b",
            "never settles",
        ),
        (&brackets, "nested too deeply"),
        (&negations, "nested too deeply"),
    ]);
}

#[test]
fn several_errors_come_in_one_go_and_each_only_once() {
    let source =
        ".set x, oops\nmov r0, x\n.rep i, 100\nadd r0, ra0, ra1\n.endr\nbrr -, r:gone\nfrob";
    let lines: Vec<_> = assemble(source)
        .unwrap_err()
        .iter()
        .map(|error| error.line().unwrap())
        .collect();
    assert_eq!(lines, [1, 4, 7, 6]);
    assert_eq!(
        assemble(&"frob\n".repeat(1000)).unwrap_err().iter().count(),
        51
    );
}

#[test]
fn an_error_shows_its_line_and_its_expansion() {
    let expected = "\
error: two reads of file B in one word: rb1 and rb2
 --> <source>:2:16
  |
2 |     add r0, a, b
  |                ^
  |
 ::: <source>:2:13
  |
2 |     add r0, a, b
  |             - the other one
  |
 ::: <source>:4:1
  |
4 | sum rb1, rb2
  | ------------ in macro `sum`, called here
  |
  = help: each file has one read port; keep one value in an accumulator or in the other file";
    let source = ".macro sum, a, b\n    add r0, a, b\n.endm\nsum rb1, rb2";
    assert_eq!(assemble(source).unwrap_err().to_string(), expected);
}

#[test]
fn an_excerpt_cannot_steer_the_terminal_and_keeps_its_column() {
    let error = |source: &str| laneway_qpu::assemble(source).unwrap_err().to_string();
    let shown = error("mov r9, 1 # \x1b[2J \u{202e} \u{9b}");
    assert!(!shown.contains(['\x1b', '\u{202e}', '\u{9b}']), "{shown:?}");
    let wide = error("/* 漢字 */ mov r9, 1");
    assert!(
        wide.contains(&format!("\n  | {}^^", " ".repeat(15))),
        "{wide}"
    );
    let long = error(&format!("{}mov r9, 1", " ".repeat(100_000)));
    assert!(
        long.contains("<source>:1:100005") && long.len() < 2000,
        "{long}"
    );
}
