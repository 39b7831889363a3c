"""Load an ONNX sentence-embedding model for `scenefold words --model`. Builds never use it."""

import json
from pathlib import Path

import numpy as np

from scenefold.core.errors import UsageError
from scenefold.stages.vocabulary.similarity_features import EmbeddingFunction, FloatArray

_WEIGHTS_FILES = ("onnx/model.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_EXAMPLE_MODEL_HINT = "such as Xenova/all-MiniLM-L6-v2"
_MAX_TOKENS = 32
_BATCH_SIZE = 256


def load_embedding_model(name: str) -> EmbeddingFunction:
    """Return a function that embeds texts as unit vectors with the model `name`.

    `name` is a directory or, if no such directory exists, a model on the Hugging Face Hub. A text
    with an unknown token gets the zero vector.
    """
    try:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation
    except ImportError as error:
        raise UsageError(
            '--model requires the `model` extra. In your clone, run: pip install ".[model]"'
        ) from error

    onnxruntime.disable_telemetry_events()
    directory = Path(name) if Path(name).is_dir() else _download_model(name)
    weights_path = next(
        (directory / file for file in _WEIGHTS_FILES if (directory / file).is_file()), None
    )
    if weights_path is None or not (directory / _TOKENIZER_FILE).is_file():
        raise UsageError(
            f"{name} lacks {_TOKENIZER_FILE} or {_WEIGHTS_FILES[0]}. "
            f"Specify a model in ONNX format, {_EXAMPLE_MODEL_HINT}."
        )
    try:
        tokenizer_definition = Tokenizer.from_file(str(directory / _TOKENIZER_FILE))
        tokenizer = tokenizer_definition.compile()
        session = onnxruntime.InferenceSession(weights_path, providers=["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a more specific base exception.
        raise UsageError(f"The model {name} could not be loaded: {error}") from error
    tokenizer_config = json.loads(tokenizer_definition.to_str())["model"]
    unknown_token_id = tokenizer_config.get(
        "unk_id", tokenizer.token_to_id(tokenizer_config.get("unk_token") or "")
    )

    def embed_batch(texts: list[str]) -> FloatArray:
        encodings = tokenizer.encode_batch(
            texts, padding=Padding(), truncation=Truncation(_MAX_TOKENS)
        )
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
            "attention_mask": np.array(
                [encoding.attention_mask for encoding in encodings], np.int64
            ),
            "token_type_ids": np.array([encoding.type_ids for encoding in encodings], np.int64),
        }
        try:
            token_vectors = session.run(
                None, {node.name: inputs[node.name] for node in session.get_inputs()}
            )[0]
            vectors = np.einsum(
                "wtd,wt->wd", token_vectors, inputs["attention_mask"].astype(np.float32)
            )
        except Exception as error:
            raise UsageError(
                f"{name} is not a text embedding model. Specify one, {_EXAMPLE_MODEL_HINT}."
            ) from error
        # Otherwise all terms in a script that the tokenizer lacks would get the same vector.
        vectors[(inputs["input_ids"] == unknown_token_id).any(axis=1)] = 0
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(norms, 1e-9))

    def embed(texts: list[str]) -> FloatArray:
        starts = range(0, len(texts), _BATCH_SIZE)
        return np.concatenate([embed_batch(texts[start : start + _BATCH_SIZE]) for start in starts])

    return embed


def _download_model(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[_TOKENIZER_FILE, *_WEIGHTS_FILES]))
    except Exception as error:  # Covers the errors of both the hub library and its HTTP client.
        cause = str(error).strip().splitlines()[0]
        raise UsageError(
            f"{name} is not a directory and could not be downloaded from Hugging Face ({cause}). "
            f"Specify a directory or a model name, {_EXAMPLE_MODEL_HINT}."
        ) from error
