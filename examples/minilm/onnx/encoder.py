"""all-MiniLM-L6-v2 on ONNX Runtime, with sentence-transformers' truncation and pooling."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORTED = "Xenova/all-MiniLM-L6-v2"


def exported_model() -> str:
    """The path of the model in 32-bit floats."""
    return str(hf_hub_download(EXPORTED, "onnx/model.onnx"))


class Encoder:
    def __init__(self, model: str | bytes, threads: int) -> None:
        settings = Path(hf_hub_download(ORIGINAL, "sentence_bert_config.json")).read_bytes()
        self.tokenizer = Tokenizer.from_file(hf_hub_download(ORIGINAL, "tokenizer.json"))
        self.tokenizer.enable_truncation(json.loads(settings)["max_seq_length"])
        self.tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def embed(self, lines: list[str], budget: int) -> NDArray[np.float32]:
        """A row for each line. A batch has up to `budget` tokens, with its padding."""
        sentences = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(lines)]
        vectors: dict[int, NDArray[np.float32]] = {}
        for batch in batches(sentences, budget):
            vectors.update(zip(batch, self.run([sentences[i] for i in batch]), strict=True))
        return np.stack([vectors[i] for i in range(len(lines))])

    def run(self, sentences: list[list[int]]) -> NDArray[np.float32]:
        ids = np.zeros((len(sentences), max(map(len, sentences))), np.int64)
        mask = np.zeros_like(ids)
        for row, sentence in enumerate(sentences):
            ids[row, : len(sentence)] = sentence
            mask[row, : len(sentence)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (states,) = self.session.run(["last_hidden_state"], inputs)
        sums = (mask.astype(np.float32)[:, None, :] @ states)[:, 0]
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def batches(sentences: list[list[int]], budget: int) -> Iterator[list[int]]:
    """Indices of sentences of like length. A batch ends early rather than pad one by a fifth."""
    batch: list[int] = []
    for i in sorted(range(len(sentences)), key=lambda i: -len(sentences[i])):
        longest = len(sentences[batch[0]]) if batch else 0
        if (len(batch) + 1) * longest > budget or 5 * len(sentences[i]) < 4 * longest:
            yield batch
            batch = []
        batch.append(i)
    yield batch
