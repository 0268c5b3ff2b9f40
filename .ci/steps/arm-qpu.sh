#!/usr/bin/env bash
# Runs the QPU emulator's tests on 64-bit ARM, under qemu, where its vector code is another.
# Needs: rust qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
# Inputs: crates/laneway-qpu Cargo.toml Cargo.lock
set -euo pipefail
source .ci/common.sh

use_arm
# The tests of `exec` start other programs, and qemu runs one process.
cargo test --locked --package laneway-qpu --test emu -- --skip exec::
