"""Ids are short, because models pay for each character, and say nothing about what they name."""

import hashlib
import secrets

import pydantic_core

# No i, l, o or u, which are easily misread. An id starts with a letter, so it is never a number.
_LETTERS = "abcdefghjkmnpqrstvwxyz"
_SYMBOLS = "0123456789" + _LETTERS

SESSION_ID_CHARS = 8
STEP_ID_CHARS = 10
# With a version, a search key makes a positive 64-bit number.
SEARCH_KEY_BITS = 39


def session_id() -> str:
    return _encode(secrets.randbits(64), SESSION_ID_CHARS)


def step_id() -> str:
    return _encode(secrets.randbits(64), STEP_ID_CHARS)


def derived(*parts: object, chars: int) -> str:
    """An id that comes out the same for the same `parts`."""
    return _encode(int(digest(*parts), 16), chars)


def digest(*parts: object) -> str:
    """A fingerprint of JSON values, to recognise input that was seen before."""
    return hashlib.blake2b(pydantic_core.to_json(parts), digest_size=12).hexdigest()


def search_key(session_id: str) -> int:
    """The number that stands for a session in the index."""
    return int.from_bytes(hashlib.blake2b(session_id.encode(), digest_size=5).digest()) >> 1


def _encode(number: int, chars: int) -> str:
    number, first = divmod(number, len(_LETTERS))
    return _LETTERS[first] + "".join(_SYMBOLS[number >> 5 * i & 31] for i in range(chars - 1))
