"""Turning texts into vectors, with a local ONNX model or an OpenAI-compatible endpoint."""

import hashlib
import threading
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings

from astrabox.common import http
from astrabox.common.redaction import ExplainedError, describe_error
from astrabox.seams.channel import (
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from astrabox.work import aio

if TYPE_CHECKING:
    from deployments.knowledge.index import Vectors

BATCH = 32

# Raise this after a change to `passages`, `words` or what `index` stores.
_FORMAT = 2
_BY_WORDS = ":words"
_NONE = "none"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MOST_TOKENS = 256
_MOST_CHARS = 2000
# English models know about 30,000 tokens, and multilingual ones 100,000 or more.
_MULTILINGUAL_TOKENS = 60_000
_UNRELATED = (
    "The soup needs more salt and a little lemon.",
    "Glaciers carved these valleys in the last ice age.",
    "She tuned her violin before the concert began.",
    "The striker scored twice in the second half.",
    "Tulips flower in spring if the bulbs are planted in autumn.",
    "The treaty ended thirty years of war between the kingdoms.",
    "Owls hunt at night and sleep through the day.",
    "A comet's tail always points away from the sun.",
)


class EmbeddingError(ExplainedError):
    """The model cannot be fetched, loaded or reached. The message is for the administrator."""


class Embedder:
    """A model. Its methods block, so call them from a thread and outside any transaction."""

    def __init__(self, name: str, where: str = "") -> None:
        self.name = name
        self.identity = f"{name} {where}"
        """Vectors can be compared only if this was the same for both."""

    @property
    def is_present(self) -> bool:
        """Whether it can be used without a download."""
        return True

    def fetch(self) -> None:
        """Download it, unless it is present."""

    def understands(self, text: str) -> bool:
        """Whether the text is in a script that the model was trained on."""
        return True

    def embed(self, texts: Sequence[str], *, timeout: float = 60) -> "Vectors":
        """One row of length 1 for each text. Only the start of a long text counts."""
        import numpy as np

        texts = [text[:_MOST_CHARS] for text in texts]
        batches = (self._embed(texts[n : n + BATCH], timeout) for n in range(0, len(texts), BATCH))
        rows = [row for batch in batches for row in batch]
        try:
            vectors = np.array(rows, np.float32).reshape(len(texts), -1 if texts else 0)
        except (TypeError, ValueError):
            vectors = np.zeros((1, 0), np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if len(rows) != len(texts) or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise EmbeddingError(f"The embedding model {self.name} did not give one vector for each text.")
        return vectors / lengths

    @cached_property
    def unrelated(self) -> "Vectors":
        """The mean vector of some sentences on scattered subjects, for `ranking.Meaning`."""
        return self.embed(_UNRELATED, timeout=settings.EMBEDDING_TIMEOUT_SECONDS).mean(axis=0)

    def _embed(self, texts: Sequence[str], timeout: float) -> Sequence[Any]:
        raise NotImplementedError


def passage_text(headings: str, text: str) -> str:
    """What is embedded of a passage."""
    return f"{headings}\n{text}".strip()


def digest(embedder: Embedder | None, text: str) -> int:
    """A 64-bit key for a model's vector of a text."""
    keyed = f"{embedder.identity if embedder else ''}\n{text}".encode()
    return int.from_bytes(hashlib.blake2b(keyed, digest_size=8).digest(), signed=True)


def recipe(embedder: Embedder | None) -> str:
    """A name for how passages are made with this model. Those made in another way are made again."""
    return f"{_FORMAT}:{digest(embedder, ''):x}" if embedder else f"{_FORMAT}{_BY_WORDS}"


def has_vectors(made_by: str) -> bool:
    """Whether the passages of this `recipe` were embedded, in this version or an earlier one."""
    return not made_by.endswith(_BY_WORDS)


def configured() -> Embedder | None:
    """The model that the settings name, which may not be present yet. Nothing is loaded."""
    name = settings.EMBEDDING_MODEL_NAME
    if name.lower() == _NONE:
        return None
    return _embedder(name, settings.EMBEDDING_BASE_URL.rstrip("/"), settings.HOME)


def present() -> Embedder | None:
    """The configured model, if it can be used without a download."""
    embedder = configured()
    return embedder if embedder and embedder.is_present else None


@cache
def _embedder(name: str, base_url: str, home: Path) -> Embedder:
    if base_url:
        return _Endpoint(name, base_url)
    if name.startswith((".", "~")) or Path(name).is_absolute():
        return _Local(name, Path(name).expanduser())
    return _FromHub(name, home / "models" / name.replace("/", "--"))


class _Endpoint(Embedder):
    def __init__(self, name: str, base_url: str) -> None:
        super().__init__(name, base_url)
        self._url = f"{base_url}/embeddings"

    def _embed(self, texts: Sequence[str], timeout: float) -> Sequence[Any]:
        key = settings.EMBEDDING_API_KEY
        asking = http.request(
            "POST",
            self._url,
            json={"model": self.name, "input": texts, "encoding_format": "float"},
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
        )
        try:
            response = aio.run(asking, timeout=timeout)
            http.raise_for_status(response, response.text[:200])
            return [
                row["embedding"]
                for row in sorted(response.json()["data"], key=lambda row: row.get("index", 0))
            ]
        except (TransientDeliveryError, PermanentDeliveryError, UnknownDeliveryOutcomeError) as error:
            raise EmbeddingError(f"The embedding endpoint failed. {describe_error(error)}") from None
        except TimeoutError:
            raise EmbeddingError(f"The embedding endpoint did not answer within {timeout:g} s.") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise EmbeddingError("The embedding endpoint's answer is not in OpenAI's format.") from None


class _Local(Embedder):
    """A sentence-transformers model in ONNX form, whose tokens' vectors are averaged."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name)
        self._folder = folder
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    @property
    def is_present(self) -> bool:
        return self._loaded is not None or bool(self._weights() and (self._folder / _TOKENIZER).is_file())

    def fetch(self) -> None:
        if not self.is_present:
            raise EmbeddingError(f"The folder {self._folder} needs a {_TOKENIZER} and a model.onnx.")

    def understands(self, text: str) -> bool:
        latin = [
            unicodedata.name(each, "").startswith("LATIN") for each in text[:_MOST_CHARS] if each.isalpha()
        ]
        # A character of Chinese says about as much as four letters do.
        return (
            latin.count(False) * 4 <= latin.count(True)
            or self._load()[0].get_vocab_size() > _MULTILINGUAL_TOKENS
        )

    def _weights(self) -> Path | None:
        return next((path for name in _WEIGHTS if (path := self._folder / name).is_file()), None)

    def _load(self) -> tuple[Any, Any]:
        with self._lock:
            if self._loaded is None:
                try:
                    self._loaded = self._read_files()
                except Exception as error:  # Both libraries raise plain Exceptions.
                    raise EmbeddingError(
                        f"The model in {self._folder} cannot be loaded. {describe_error(error)}"
                    ) from None
            return self._loaded

    def _read_files(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / _TOKENIZER))
        tokenizer.enable_truncation(_MOST_TOKENS)
        tokenizer.no_padding()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Learning must leave the other cores to the chats.
        return tokenizer, onnxruntime.InferenceSession(self._weights(), options, ["CPUExecutionProvider"])

    def _embed(self, texts: Sequence[str], timeout: float) -> Sequence[Any]:
        # One at a time: a quantised model's vectors would depend on the other texts of a batch.
        return [self._embed_one(text) for text in texts]

    def _embed_one(self, text: str) -> Any:
        import numpy as np

        tokenizer, session = self._load()
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        try:
            output = session.run(None, {each.name: known[each.name] for each in session.get_inputs()})[0][0]
        except Exception as error:
            raise EmbeddingError(
                f"The model {self.name} cannot embed text. {describe_error(error)}"
            ) from None
        return output.mean(axis=0) if output.ndim == 2 else output


class _FromHub(_Local):
    def fetch(self) -> None:
        if self.is_present:
            return
        try:
            self._download()
        except Exception as error:
            raise EmbeddingError(
                f"The embedding model {self.name} could not be downloaded. {describe_error(error)}"
            ) from None

    def _download(self) -> None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        hf_hub_download(self.name, _TOKENIZER, local_dir=self._folder)
        for weights in _WEIGHTS:
            try:
                hf_hub_download(self.name, weights, local_dir=self._folder)
                return
            except RemoteEntryNotFoundError:
                continue
        raise ValueError("It has no model.onnx.")
