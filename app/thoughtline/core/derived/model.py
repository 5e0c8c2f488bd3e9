"""Finds, downloads and runs a sentence-embedding model in ONNX format, on this machine's CPU."""

import contextlib
import functools
import hashlib
import logging
import os
import re
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Vector: TypeAlias = npt.NDArray[np.float32]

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
MOST_NON_ASCII_LETTERS = 0.2
LEAST_CONTRAST = 0.02

_PROBES = ("The site is very slow.", "Pages take ages to load.", "Roast the carrots in olive oil.")
_SHA_256 = re.compile("[0-9a-f]{64}")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?:@[\w./-]+)?")
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = re.compile("the|of|and|to|is|are|for|with|not|that|when|why|it|after|from|on|by|but")
_FOREIGN = re.compile(
    "der|die|das|den|dem|und|ist|nicht|eine?|mit|wird|warum|nach|beim?|auf|im|zu|von"
    "|le|la|les|des|du|est|une?|pas|pour|dans|sur|avec|el|los|las|del|de|en|una|que|por|para|con|se"
    "|il|di|che|non|della|um|uma|em|da|het|een|niet|van|och|inte|att|nie|jest|bir|ve|yang|tidak"
)


class Files(NamedTuple):
    weights: Path
    tokenizer: Path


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

    def fetch(file: str) -> Path | None:
        if not download:
            cached = hub.try_to_load_from_cache(repository, file, revision=revision)
            is_good = isinstance(cached, str) and _is_whole(Path(cached), hashes.get(file))
            return Path(str(cached)) if is_good else None
        with contextlib.suppress(hub.errors.RemoteEntryNotFoundError):
            for again in (False, True):
                if _is_whole(path := Path(get(file, force_download=again)), hashes.get(file)):
                    return path
            raise OSError(f"its {file} has the wrong hash")
        return None

    wanted = [file for file in WEIGHTS if file in hashes] or WEIGHTS
    if (tokenizer := fetch(TOKENIZER)) and (
        weights := next(filter(None, map(fetch, wanted)), None)
    ):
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
        # A session is embedded again as it grows, and its first tokens seldom change.
        self._embed_tokens = functools.lru_cache(maxsize=EMBEDDINGS_KEPT)(self._run)
        problem, reworded, unrelated = map(self.embed, _PROBES)
        # Damaged weights may still run, and then make all texts alike.
        if not problem @ reworded - problem @ unrelated > LEAST_CONTRAST:
            raise ValueError("it cannot tell like texts from unlike ones, so it may be damaged")
        self.dimensions = len(problem)
        self.fingerprint = _sha_256(files.weights)[:16]

    def can_read(self, said: str) -> bool:
        """To an English model, any two texts in another language look alike."""
        if self._tokenizer.get_vocab_size() >= MULTILINGUAL_VOCABULARY:
            return bool(_WORD.search(said))
        words = _WORD.findall(said.lower())
        letters = "".join(words)
        non_ascii = len(letters) - len(letters.encode("ascii", "ignore"))
        english = sum(bool(_ENGLISH.fullmatch(word)) for word in words)
        foreign = sum(not word.isascii() or bool(_FOREIGN.fullmatch(word)) for word in words)
        return non_ascii < MOST_NON_ASCII_LETTERS * len(letters) and foreign <= english

    def embed(self, said: str) -> Vector:
        """The mean of the tokens' vectors, with length 1."""
        return self._embed_tokens(np.array(self._tokenizer.encode(said).ids, np.int64).tobytes())

    def _run(self, token_ids: bytes) -> Vector:
        ids = np.frombuffer(token_ids, np.int64)[np.newaxis]
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        tokens = self._network.run(None, inputs)[0][0]
        return unit(np.atleast_2d(tokens).mean(axis=0))


def unit(vector: Vector) -> Vector:
    return (vector / np.linalg.norm(vector)).astype(np.float32)
