//! `laneway qpu asm`, `dis` and `check`.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const END: &str = "thrend\nnop\nnop\n";

/// Runs `laneway qpu LINE` in `dir`, and returns its status, standard output and standard error.
fn qpu(dir: &TempDir, line: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_laneway"));
    let output = command
        .current_dir(dir)
        .arg("qpu")
        .args(line.split(' '))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn folder_with(source: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("a.qasm"), source).unwrap();
    dir
}

#[test]
fn a_binary_disassembles_to_a_source_of_the_same_words() {
    let dir = folder_with(&format!("mov r0, N\n{END}"));
    for line in [
        "asm a.qasm -o a.bin -D N=0x40",
        "dis a.bin -o b.qasm",
        "asm b.qasm -o b.hex",
    ] {
        assert_eq!(qpu(&dir, line), (0, String::new(), String::new()), "{line}");
    }
    let hex = fs::read_to_string(dir.path().join("b.hex")).unwrap();
    assert!(hex.starts_with("0x00000040, 0xe0020827,\n"), "{hex}");
    assert_eq!(qpu(&dir, "dis b.hex").1, qpu(&dir, "dis a.bin").1);
    assert!(
        qpu(&dir, "asm b.qasm -o - --format c")
            .1
            .contains("const uint32_t b[8]")
    );
}

#[test]
fn a_hazard_stops_asm_unless_unchecked_and_a_map_leads_back_to_its_line() {
    let dir = folder_with(&format!("mov ra0, unif\nmov r0, ra0\n{END}"));
    let (status, _, errors) = qpu(&dir, "asm a.qasm -o a.bin");
    assert!(status == 1 && errors.contains("error[rule 1]"), "{errors}");
    assert!(!dir.path().join("a.bin").exists());

    assert_eq!(qpu(&dir, "asm a.qasm -o a.bin --no-check --map").0, 0);
    let (status, summary, errors) = qpu(&dir, "check a.bin");
    assert!(status == 1 && errors.contains("a.qasm:2:1"), "{errors}");
    assert!(
        summary.contains("1 error, 0 warnings") && summary.contains("emulator"),
        "{summary}"
    );
}

#[test]
fn a_warning_fails_only_when_denied() {
    let dir = folder_with(&format!("mov r0, ra0 >> 1\n{END}"));
    assert_eq!(qpu(&dir, "check a.qasm").0, 0);
    assert_eq!(qpu(&dir, "check a.qasm --deny-warnings").0, 1);
}

#[test]
fn bad_input_is_status_1_and_a_bad_command_line_is_2() {
    let dir = folder_with(END);
    for (line, expected, reason) in [
        ("dis gone.bin", 1, "gone.bin"),
        ("asm a.qasm -o ./a.qasm", 1, "one of the sources"),
        ("asm a.qasm -o a.bin -D N=x", 2, "not an integer"),
    ] {
        let (status, _, errors) = qpu(&dir, line);
        assert!(
            status == expected && errors.contains(reason),
            "{line}: {errors}"
        );
    }
    assert_eq!(fs::read_to_string(dir.path().join("a.qasm")).unwrap(), END);
}

#[test]
fn several_sources_go_to_a_folder_and_a_faulty_one_does_not_stop_the_rest() {
    let dir = folder_with(END);
    fs::write(dir.path().join("bad.qasm"), "mov r9, 1").unwrap();
    let (status, _, errors) = qpu(&dir, "asm bad.qasm a.qasm --out-dir out --format hex");
    assert!(status == 1 && errors.contains("bad.qasm:1"), "{errors}");
    assert_eq!(
        fs::read_to_string(dir.path().join("out/a.hex")).unwrap(),
        qpu(&dir, "asm a.qasm -o - --format hex").1
    );
    assert!(!dir.path().join("out/bad.hex").exists());

    assert_eq!(qpu(&dir, "asm a.qasm bad.qasm -o a.bin").0, 2);
    assert_eq!(qpu(&dir, "asm a.qasm other/a.qasm --out-dir out").0, 2);
}

#[test]
fn run_refuses_what_asm_refuses_unless_unchecked() {
    let dir = folder_with(&format!("mov ra0, 7\nadd r0, ra0, 1\n{END}"));
    for command in ["run a.qasm", "shade a.qasm -o a.png"] {
        let (status, _, errors) = qpu(&dir, command);
        assert!(status == 1 && errors.contains("a.qasm:2"), "{errors}");
    }
    assert_eq!(qpu(&dir, "run a.qasm --no-check").0, 0);
}

#[test]
fn a_file_that_is_empty_or_misnamed_is_refused_with_the_cause() {
    let source = "# caf\u{e9}\nthrend\nnop\nnop\n ";
    let utf16 = format!("\u{feff}{source}");
    let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bytes = ["0x00, 0x70, 0x9e, 0x00, 0xe7, 0x09, 0x00, 0x30"; 3].join(",\n");
    let dir = folder_with("# nothing yet\n");
    for (name, contents, cause) in [
        ("k.txt", source.as_bytes(), "holds text"),
        ("k", &source.as_bytes()[..16], "holds text"),
        ("k.bin", &utf16, "holds text"),
        ("k.hex", bytes.as_bytes(), "single bytes"),
        ("l.hex", format!("{bytes},\n").as_bytes(), "single bytes"),
        ("e.qasm", b"", "is empty"),
        ("e.hex", b"\n", "is empty"),
        ("e.bin", b"", "is empty"),
    ] {
        fs::write(dir.path().join(name), contents).unwrap();
        for command in ["dis", "check", "run"] {
            let (status, _, errors) = qpu(&dir, &format!("{command} {name}"));
            assert!(status == 1 && errors.contains(cause), "{name}: {errors}");
        }
    }
    let (status, _, errors) = qpu(&dir, "asm a.qasm -o a.bin");
    assert!(status == 1 && errors.contains("is empty"), "{errors}");
    assert!(!dir.path().join("a.bin").exists());
}
