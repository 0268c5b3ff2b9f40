#!/usr/bin/env bash
# With the oldest supported compiler, builds everything for 64-bit ARM and runs the core tests under
# qemu. The compiler comes from conda-forge, which has its ARM standard library.
set -euo pipefail

target=aarch64-unknown-linux-gnu
toolchain=${ARM_TOOLCHAIN:-$PWD/target/rust-1.94}

.ci/apt-install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
[ -x "$toolchain/bin/rustc" ] || .ci/conda-install "$toolchain" rust=1.94.0 "rust-std-$target=1.94.0"

export RUSTC=$toolchain/bin/rustc CARGO_TARGET_DIR=target/arm CARGO_PROFILE_DEV_DEBUG=false
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"

cargo check --locked -p laneway -p laneway-qpu
cargo run --locked --target $target -p laneway-cli -- demo vector --out "$CARGO_TARGET_DIR/demo"

# Left out are the tests that start a compiler, or their own binary again: qemu runs one process.
SEEDS=0..10 cargo test --locked --target $target -p laneway --lib --test runtime -- \
  composition:: infer:: random:: failures:: graphs:: levels:: refusals:: scopes:: streams:: subgraphs:: views::
cargo test --locked --target $target -p laneway-qpu --test emu -- --skip exec::
