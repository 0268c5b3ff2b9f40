#!/usr/bin/env bash
# Installs the committed tree as a user would, and runs the main job away from the checkout.
set -euo pipefail

repository=$PWD
export CARGO_TARGET_DIR=$repository/target/install
# Cargo takes a build from git for unchanging, and would reuse that of an earlier commit.
cargo clean --quiet --release --package=laneway{,-cli,-format,-kernels,-qpu,-trace}

elsewhere=$(mktemp -d)
trap 'rm -rf "$elsewhere"' EXIT
cd "$elsewhere"

cargo install --quiet --locked --git "file://$repository" --rev "$(git -C "$repository" rev-parse HEAD)" \
  --root . laneway-cli
bin/laneway demo cholesky
bin/laneway report laneway-out/trace.lane --json | grep -q '"dropped": *0'
