#!/usr/bin/env bash
# Installs the command as a user would, but unoptimised. Built alone, it gets no features from the
# rest of the workspace or from tests.
# Inputs: crates/*/Cargo.toml crates/*/build.rs Cargo.toml Cargo.lock
set -euo pipefail
source .ci/common.sh

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cargo install --quiet --locked --debug --path crates/laneway-cli --target-dir "$target" --root "$root"
try_command "$root/bin/laneway"
