//! Runs the checker on small made-up crates.

use std::fs;
use std::process::Command;

/// The exit code and the error messages for a crate of these files.
fn check(files: &[(&str, &str)], layers: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_check-imports"));
    let output = command
        .current_dir(&folder)
        .arg("lib.rs")
        .args(layers)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// The exit code where `b` imports `a`, and `a` has this text.
fn with_a(text: &str) -> i32 {
    let root = "mod a; mod b; pub use b::{self as c, B as Renamed}; pub use b::*; struct Own;";
    let b = "use crate::a::A; pub struct B; pub fn f() {}";
    check(&[("lib.rs", root), ("a.rs", text), ("b.rs", b)], &[]).0
}

#[test]
fn every_way_to_name_another_module_is_an_import() {
    for text in [
        "use crate::b::B;",
        "use super::b;",
        "use crate::{Own, b::{self}};",
        "use crate::b::*;",
        "use crate::Renamed;",
        "use crate::c::B;",
        "use crate::f;",
        "use super::*; fn g() { b::f() }",
        "fn g() { use crate::{Own, Renamed}; }",
        "fn g(_: Vec<crate::b::B>) {}",
        "fn g() { 0 as crate::b::B; }",
        "fn g() { println!(\"{}\", crate::b::f()) }",
        "macro_rules! m { () => { $crate::b::f() } }",
        "mod inner { use super::super::b::B; }",
        "#[cfg(not(test))] use crate::b::B;",
        "#[cfg(any(test, unix))] use crate::b::B;",
    ] {
        assert_eq!(with_a(text), 1, "{text}");
    }
}

#[test]
fn tests_comments_and_other_crates_are_not_imports() {
    for text in [
        "use crate::Own;",
        "use other::b::B; fn g() { b::f() }",
        "/// [`crate::b::B`]\nconst S: &str = \"crate::b::B\";",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "#[cfg(all(test, unix))] mod models;",
        "#[cfg(doc)] use crate::b::B;",
    ] {
        assert_eq!(with_a(text), 0, "{text}");
    }
}

#[test]
fn a_circle_deep_in_folders_is_shown_step_by_step() {
    let files = [
        ("lib.rs", "mod top;"),
        (
            "top/mod.rs",
            "mod a; mod b; #[path = \"other.rs\"] mod c; use c::C;",
        ),
        ("top/a.rs", "mod deep;"),
        ("top/a/deep.rs", "\nuse crate::top::b::B;"),
        ("top/b.rs", "use super::C;"),
        ("top/other.rs", "pub struct C(super::a::A);"),
    ];
    let expected = "error: lib.rs: modules import each other in a circle:
  top::a imports top::b (top/a/deep.rs:2: crate::top::b::B)
  top::b imports top::c (top/b.rs:1: super::C)
  top::c imports top::a (top/other.rs:1: super::a::A)
";
    assert_eq!(check(&files, &[]), (1, expected.into()));
}

#[test]
fn a_folder_imports_only_earlier_layers() {
    let files = [
        ("lib.rs", "mod a; mod b; mod file;"),
        ("a/mod.rs", ""),
        ("b/mod.rs", "use crate::a::A;"),
        ("file.rs", ""),
    ];
    assert_eq!(check(&files, &["a", "b"]).0, 0);
    for (layers, message) in [
        (&["b", "a"][..], "b imports a"),
        (&["a,b"], "b imports a"),
        (&["a"], "the folder b is in no layer"),
    ] {
        let (code, errors) = check(&files, layers);
        assert!(
            code == 1 && errors.contains(message),
            "{layers:?}: {errors}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_fails_the_check() {
    for (text, file) in [("mod gone;", "gone.rs"), ("fn (", "lib.rs")] {
        let (code, errors) = check(&[("lib.rs", text)], &[]);
        assert!(code == 2 && errors.contains(file), "{errors}");
    }
}
