#!/usr/bin/env bash
# Tests the model in examples/minilm, and checks its vectors against ONNX Runtime's. Both download
# their weights from Hugging Face.
# Needs: python
# Inputs: examples/minilm api/laneway.txt
set -euo pipefail
source .ci/common.sh

build_apart minilm
cd examples/minilm
cargo clippy --quiet --locked --no-default-features --features candle --bench peers -- -D warnings

# Clippy does the compiling here, which saves a second pass over the dependencies.
export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings
cargo test --quiet --locked
cargo test --quiet --locked --bench peers -- --copies 1 --rounds 1 >/dev/null
"$CARGO_TARGET_DIR/debug/minilm" sentences.txt -o "$CARGO_TARGET_DIR/vectors.npy"
"$venv/bin/python" onnx/check.py sentences.txt "$CARGO_TARGET_DIR/vectors.npy"
