#!/usr/bin/env bash
# Explores the interleavings of the runtime's lock-free parts, with loom's atomics swapped in.
set -euo pipefail
source .ci/common.sh

build_apart loom
export RUSTFLAGS="--cfg laneway_loom -D warnings"
for package in laneway-core laneway; do
  test_matching --package $package --lib -- models::
done
