"""Checks minilm's vectors against ONNX Runtime's: `check.py TEXT VECTORS.npy`."""

import sys
from pathlib import Path

import numpy as np
from encoder import Encoder, exported_model

LEAST_COSINE = 0.9999


def main(text: str, vectors: str) -> None:
    with Path(text).open(encoding="utf-8-sig") as file:
        lines = [line.removesuffix("\n") for line in file]
    ours, theirs = np.load(vectors), Encoder(exported_model(), threads=0).embed(lines, budget=512)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        sys.exit(f"{vectors} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}")

    lengths = np.linalg.norm(ours.astype(np.float64), axis=1)
    cosines = (ours.astype(np.float64) * theirs).sum(axis=1) / lengths
    print(
        f"{len(lines)} lines: the least cosine is {cosines.min():.7f}, on line "
        f"{cosines.argmin() + 1}, and no element differs by more than {abs(ours - theirs).max():.1e}"
    )
    if not (cosines >= LEAST_COSINE).all():
        sys.exit(f"a cosine is under {LEAST_COSINE}")
    if not np.allclose(lengths, 1):
        sys.exit("a vector's length is not 1")


if __name__ == "__main__":
    main(*sys.argv[1:])
