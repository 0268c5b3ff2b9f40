#!/usr/bin/env bash
# Checks that the public API is the one listed in api/, and lints the program that lists it.
set -euo pipefail

.ci/public-api

lister=(--manifest-path api/lister/Cargo.toml)
cargo fmt "${lister[@]}" --check
cargo clippy --quiet --locked "${lister[@]}" --target-dir "${CARGO_TARGET_DIR:-target}/api" -- -D warnings
