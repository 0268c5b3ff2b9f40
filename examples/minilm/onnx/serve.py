"""ONNX Runtime as a peer of the benchmark: `serve.py THREADS`. See benches/peers/server.rs."""

import json
import sys

from encoder import Encoder, exported_model


def main(threads: int) -> None:
    encoder = Encoder(exported_model(), threads)
    for request in sys.stdin.buffer:
        budget, lines = json.loads(request)
        sys.stdout.buffer.write(encoder.embed(lines, budget).tobytes())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
