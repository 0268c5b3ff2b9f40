#!/usr/bin/env bash
# Runs the runtime's tests on 64-bit ARM, under qemu.
# Needs: rust qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
set -euo pipefail
source .ci/common.sh

use_arm
export SEEDS=0..10
cargo test --locked "${runtime[@]}" --lib
# Left out are the tests that start a compiler, or their own binary again: qemu runs one process.
test_matching "${runtime[@]}" --test runtime -- \
  composition:: random:: failures:: graphs:: levels:: refusals:: scopes:: streams:: subgraphs:: views::
