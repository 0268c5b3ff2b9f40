#!/usr/bin/env bash
# Runs the runtime's tests optimised, where races have other timings and the compiler makes use of
# what unsafe code promises.
set -euo pipefail
source .ci/common.sh

build_apart optimised
cargo test --locked --no-fail-fast --release "${runtime[@]}" --tests
