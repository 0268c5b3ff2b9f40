//! The checker, on the annotated sources in `hazards/`.
//!
//! There is a file for each rule. `#---` starts a program, and `#! error` or `#! warning` marks
//! each line that must be reported under the file's rule. Nothing else may be reported.

use std::fs;

use laneway_qpu::check::{Coverage, RULES, check, check_allowing};
use laneway_qpu::{Program, Severity, assemble};

use crate::{data, reference};

type Report = (Option<u8>, Option<u32>, Severity);

/// The cases of other rules do not trouble to write what they read.
fn reports(program: &Program, rule: u8) -> Vec<Report> {
    check_allowing(program, if rule == 34 { &[] } else { &[34] })
        .iter()
        .map(|found| (found.rule(), found.line(), found.severity()))
        .collect()
}

fn annotations(rule: u8, case: &str) -> Vec<Report> {
    let marked = (1..).zip(case.lines()).filter_map(|(number, line)| {
        let severity = match line.split_once("#! ")?.1 {
            "error" => Severity::Error,
            "warning" => Severity::Warning,
            other => panic!("unknown mark {other}"),
        };
        Some((Some(rule), Some(number), severity))
    });
    marked.collect()
}

#[test]
fn each_rule_reports_its_marked_lines_and_passes_its_near_misses() {
    let mut covered = Vec::new();
    for entry in fs::read_dir(data("../hazards")).unwrap() {
        let path = entry.unwrap().path();
        let rule: u8 = path.file_name().unwrap().to_str().unwrap()[..2]
            .parse()
            .unwrap();
        let text = fs::read_to_string(&path).unwrap();
        let (mut hits, mut near_misses) = (0, 0);
        for case in text.split("#---").skip(1) {
            let program = assemble(&format!("#{case}")).unwrap();
            let expected = annotations(rule, case);
            assert_eq!(
                reports(&program, rule),
                expected,
                "{}:{case}{}",
                path.display(),
                check(&program)
            );
            *(if expected.is_empty() {
                &mut near_misses
            } else {
                &mut hits
            }) += 1;
        }
        let harmless = RULES[usize::from(rule) - 1].coverage == Coverage::Harmless;
        assert!(
            near_misses > 0 && (hits == 0) == harmless,
            "{}",
            path.display()
        );
        covered.push(rule);
    }
    covered.sort_unstable();
    let checkable = RULES
        .iter()
        .filter(|rule| rule.coverage != Coverage::Emulator);
    assert_eq!(
        covered,
        checkable.map(|rule| rule.number).collect::<Vec<_>>()
    );
}

#[test]
fn the_reference_programs_are_clean() {
    for name in reference::PROGRAMS {
        for extension in ["qasm", "hex"] {
            let found = check(&Program::load(data(&format!("{name}.{extension}"))).unwrap());
            assert!(found.is_empty(), "{found}");
        }
    }
}

#[test]
fn a_hazard_shows_both_instructions_and_the_macro_call() {
    let source = ".macro bump, x\n\tadd x, x, 1\n.endm\nmov ra3, unif\nbump ra3\nthrend\nnop\nnop";
    let expected = "\
error[rule 1]: ra3 is read just after it is written, and still holds its old value
 --> <source>:2:2
  |
2 |     add x, x, 1
  |     ^^^^^^^^^^^
  |
 ::: <source>:5:1
  |
5 | bump ra3
  | -------- in macro `bump`, called here
  |
 ::: <source>:4:1
  |
4 | mov ra3, unif
  | ------------- written here
  |
  = help: put another instruction between the two, or pass the value in an accumulator";
    assert_eq!(check(&assemble(source).unwrap()).to_string(), expected);
}

#[test]
fn a_hazard_in_a_binary_shows_addresses_and_disassembly() {
    let words = assemble("nop\nmov ra3, unif\nmov r0, ra3\nthrend\nnop\nnop")
        .unwrap()
        .words()
        .to_vec();
    let text = check(&Program::from_words(words)).to_string();
    for part in [
        "--> address 0x10",
        "mov r0, ra3",
        "::: address 0x8",
        "mov ra3, unif",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn faults_in_the_flow_of_control_are_reported() {
    for (source, message, severity) in [
        ("thrend\nnop", "runs past the end", Severity::Warning),
        (
            "brr -, 4\nnop\nnop\nnop",
            "goes to no instruction",
            Severity::Warning,
        ),
        (
            "nop\n.long 0x100009e7099e7000",
            "add operation 9 is reserved",
            Severity::Error,
        ),
    ] {
        let found = check(&assemble(source).unwrap());
        let first = found.iter().next().expect(source);
        assert!(
            first.message().contains(message) && first.severity() == severity,
            "{found}"
        );
    }
    let table_after_code = "thrend\nnop\nnop\n.long 0x100009e7099e7000, 0x1002082715827d80";
    assert!(check(&assemble(table_after_code).unwrap()).is_empty());
}

#[test]
fn a_call_tree_too_large_to_follow_is_said_to_be_so() {
    let source = "
        .rep level, 16
            .rep call, 3
                brr ra0 + 2 * level, r:1f
                nop\nnop\nnop
            .endr
            bra -, ra0 + (2 * level - 2) % 32 * (level > 0)
            nop\nnop\nnop
        :1
        .endr
        bra -, ra30
        nop\nnop\nnop";
    let found = check(&assemble(source).unwrap());
    assert!(
        found.to_string().contains("too many calling contexts"),
        "{found}"
    );
}

#[test]
fn a_rule_can_be_allowed_for_a_line_a_macro_call_or_a_run() {
    let rules = |read: &str, allowed: &[u8]| {
        let source = format!(
            ".macro use \n mov r0, ra0 \n .endm \n mov ra0, 1 \n {read} \n thrend \n nop \n nop"
        );
        let found = check_allowing(&assemble(&source).unwrap(), allowed);
        Vec::from_iter(found.iter().flat_map(|found| found.rule()))
    };
    assert_eq!(rules("mov r0, ra0 # allow(13)", &[9]), [1]);
    assert_eq!(rules("mov r0, ra0", &[1]), [0u8; 0]);
    assert_eq!(
        rules("mov r0, ra0 # allow(13, 1): the old value is meant", &[]),
        [0u8; 0]
    );
    assert_eq!(rules("use // allow(1)", &[]), [0u8; 0]);
}
