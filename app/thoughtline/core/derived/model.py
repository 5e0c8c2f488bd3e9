"""Finds, downloads and runs a sentence-embedding model in ONNX format, on this machine's CPU."""

import functools
import hashlib
import importlib.util
import logging
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from thoughtline.core import ids
from thoughtline.core.derived import languages, recipe, scale
from thoughtline.core.derived.scale import Vector

PINNED_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
PINNED_HASHES = {
    "751bff37182d3f1213fa05d7196b954e230abad9": {
        "onnx/model_quantized.onnx": (
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        ),
        "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    }
}
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
MAX_TOKENS = 128
# Two for each of a thousand sessions in progress, in about 5 MB.
EMBEDDINGS_KEPT = 2_000
# English models know about 30,000 tokens, and multilingual ones several times as many.
MULTILINGUAL_VOCABULARY = 100_000
# A network that does its own pooling has this output.
POOLED = "sentence_embedding"

_SHA_256 = re.compile("[0-9a-f]{64}")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?:@[\w./-]+)?")


class Files(NamedTuple):
    weights: Path
    tokenizer: Path


def has_runtime() -> bool:
    """onnxruntime is not built for every system, so the package installs without it on some."""
    return importlib.util.find_spec("onnxruntime") is not None


def find(name: str, *, download: bool) -> Files | None:
    """`name` is a folder, or a Hugging Face name with an optional `@revision`.

    None if it has yet to be downloaded, or its copy is damaged. Any other failure is raised.
    """
    folder = Path(name).expanduser()
    if folder.is_dir() or not _HUB_NAME.fullmatch(name):
        weights = next(filter(Path.is_file, (folder / each for each in WEIGHTS)), None)
        if weights is None or not (folder / TOKENIZER).is_file():
            raise FileNotFoundError(f"it is no folder with {TOKENIZER} and {WEIGHTS[1]}")
        return Files(weights, folder / TOKENIZER)
    return _from_hub(name, download=download)


def _from_hub(name: str, *, download: bool) -> Files | None:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # The caller reports a failure once, where the library would log every retry.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    disable_progress_bars()
    # Otherwise the library makes requests of its own, and reports which program started us.
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    repository, _, named = name.partition("@")
    revision = named or PINNED_REVISIONS.get(repository)
    hashes = PINNED_HASHES.get(revision or "", {})
    get = functools.partial(hub.hf_hub_download, repository, revision=revision, etag_timeout=5)

    def listed() -> set[str]:
        """Without the listing, a file that has yet to be fetched would look like one it lacks."""
        if download:
            hub.snapshot_download(repository, revision=revision, allow_patterns=TOKENIZER)
        try:
            return {file.path for file in hub.get_cached_repo_tree(repository, revision=revision)}
        except hub.errors.CachedRepoTreeNotFoundError:
            return set()

    def fetch(file: str) -> Path | None:
        if not download:
            cached = hub.try_to_load_from_cache(repository, file, revision=revision)
            is_good = isinstance(cached, str) and _is_whole(Path(cached), hashes.get(file))
            return Path(str(cached)) if is_good else None
        for again in (False, True):
            if _is_whole(path := Path(get(file, force_download=again)), hashes.get(file)):
                return path
        raise OSError(f"its {file} has the wrong hash")

    names = set(hashes) or listed()
    choice = next((file for file in WEIGHTS if file in names), None)
    if choice and TOKENIZER in names:
        has_recipe = all(map(fetch, names & {recipe.POOLING, recipe.PROMPTS}))
        if has_recipe and (tokenizer := fetch(TOKENIZER)) and (weights := fetch(choice)):
            return Files(weights, tokenizer)
    if download:
        raise FileNotFoundError(f"it lacks {TOKENIZER} or {WEIGHTS[1]}")
    return None


def _is_whole(path: Path, pinned: str | None) -> bool:
    """Hugging Face's cache names a large file by its SHA-256, which serves where none is pinned."""
    expected = pinned or path.resolve().name
    return not _SHA_256.fullmatch(expected) or _sha_256(path) == expected


def _sha_256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Model:
    """Its methods block, so they belong on a thread. Several threads may share it."""

    def __init__(self, files: Files) -> None:
        # Otherwise onnxruntime reports to Microsoft. It reads this once, when it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        self.recipe = recipe.read(files.tokenizer.parent)
        tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        # Some Windows builds ignore the variable, and heed this.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._network = onnxruntime.InferenceSession(
            str(files.weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._network.get_inputs()]
        outputs = [each.name for each in self._network.get_outputs()]
        self._output = POOLED if POOLED in outputs else outputs[0]
        # A session is embedded again as it grows, and its first tokens seldom change.
        self._embed_tokens = functools.lru_cache(maxsize=EMBEDDINGS_KEPT)(self._run)
        hashes = [_sha_256(file) for file in files]
        (default,) = PINNED_HASHES.values()
        if hashes == list(default.values()) and self.recipe == recipe.Recipe():
            self.scale, self.fingerprint = scale.Scale(), hashes[0][:16]
        else:
            self.scale = scale.measure(self.embed_query, self.embed)
            self.fingerprint = ids.digest(*hashes, *self.recipe, scale.PROBES)[:16]
        self.dimensions = len(self.embed("A text"))

    def can_read(self, said: str) -> bool:
        """To an English model, any two texts in another language look alike."""
        if self._tokenizer.get_vocab_size() >= MULTILINGUAL_VOCABULARY:
            return bool(languages.WORD.search(said))
        return languages.is_english(said)

    def embed(self, said: str) -> Vector:
        """The vector of a stored text, with length 1."""
        return self._embed(self.recipe.document_prefix, said)

    def embed_query(self, said: str) -> Vector:
        return self._embed(self.recipe.query_prefix, said)

    def similarity(self, query: str, said: str) -> float:
        return self.scale.of_cosine(float(self.embed_query(query) @ self.embed(said)))

    def _embed(self, prefix: str, said: str) -> Vector:
        skipped = 0
        if prefix and not self.recipe.pools_prefix and self._output != POOLED:
            # The prefix's last token is the one that ends every text.
            skipped = len(self._tokenizer.encode(prefix).ids) - 1
        token_ids = np.array(self._tokenizer.encode(prefix + said).ids, np.int64)
        return self._embed_tokens(token_ids.tobytes(), skipped)

    def _run(self, token_ids: bytes, skipped: int) -> Vector:
        row = np.frombuffer(token_ids, np.int64)[np.newaxis]
        known = {"input_ids": row, "attention_mask": np.ones_like(row)}
        inputs = {name: known.get(name, np.zeros_like(row)) for name in self._inputs}
        tokens = np.atleast_2d(self._network.run([self._output], inputs)[0][0])
        return unit(recipe.POOLINGS[self.recipe.pooling](tokens[skipped:]))


def unit(vector: Vector) -> Vector:
    return (vector / np.linalg.norm(vector)).astype(np.float32)
