//! Compiles the library that `exec` preloads. Cargo cannot embed one package's output in another,
//! so this calls rustc itself: the library has no dependencies, not even `std`.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=src/exec/protocol.rs");
    if env::var_os("CARGO_FEATURE_EXEC").is_none() {
        return;
    }
    let var = |name| env::var(name).unwrap_or_default();
    let library = PathBuf::from(var("OUT_DIR")).join("preload.so");
    // An empty file makes `exec` say that this build cannot serve programs.
    std::fs::write(&library, []).expect("OUT_DIR is writable");

    let target = var("TARGET");
    if !["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str()) {
        return;
    }
    let mut rustc = Command::new(var("RUSTC"));
    rustc
        .args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib"])
        .args(["--crate-name=preload", "--target", &target])
        .args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"])
        // Under this name it also satisfies programs that ask for Broadcom's library.
        .arg("-Clink-arg=-Wl,-soname,libbcm_host.so")
        .arg("-o")
        .arg(&library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let complaint = match rustc.output() {
        Ok(output) if output.status.success() => return,
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    // A cross `cargo check` has no linker, and needs none.
    assert!(target != var("HOST"), "the preload library: {complaint}");
    std::fs::write(&library, []).expect("OUT_DIR is writable");
    println!("cargo::warning=no preload library for {target}, so `qpu exec` will not work there");
}
