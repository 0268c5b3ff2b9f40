#!/usr/bin/env bash
# Lints and tests the model in examples/minilm, and checks its vectors against ONNX Runtime's. Both
# download their weights from Hugging Face.
set -euo pipefail

.ci/apt-install python3-venv
cd examples/minilm
target=${CARGO_TARGET_DIR:-target}
venv=$target/onnx-venv
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check -r onnx/requirements.txt mypy ruff
"$venv/bin/ruff" check --no-cache --line-length 100 onnx
"$venv/bin/ruff" format --no-cache --line-length 100 --check onnx
"$venv/bin/mypy" --strict --ignore-missing-imports --cache-dir /dev/null onnx

cargo fmt --check
cargo clippy --quiet --locked --no-default-features --features candle --bench peers -- -D warnings

# Clippy does the compiling here, which saves a second pass over the dependencies.
export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings
cargo test --quiet --locked
cargo test --quiet --locked --bench peers -- --copies 1 --rounds 1 >/dev/null
"$target/debug/minilm" sentences.txt -o "$target/vectors.npy"
"$venv/bin/python" onnx/check.py sentences.txt "$target/vectors.npy"
