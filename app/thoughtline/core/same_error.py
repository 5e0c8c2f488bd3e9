"""Tells whether two errors, each on the line that `failures` gives, are the same one."""

import re
from collections.abc import Sequence
from itertools import product

SHORT_MESSAGE_WORDS = 4
# A message that is quoted without its type needs this many words to be told from chance.
QUOTED_WORDS = 3
IN_TEST = " · "
"""What stands between a failed comparison and the name of its test."""

_ANY_ID = "#"
_TOKEN = re.compile(
    r"""(?x)
    (?<=['‘"`]) [^\w\s]{1,2} (?=['’"`])     # a quoted sign, as in: expected ';'
    | (?P<values> \d[\d.]*\ [=!]==?\ -?\d+ )  # 404 == 200
    | (?:(?<=:)|(?<=port[ =])) (?P<port>\d{4})\b
    | \w+ (?:[./@-]\w+)*
    """
)
# A name may have one short number, as `h5py`, `s3_bucket` and `TS2304` do. An id has more, or is
# long and random, or counts something, as in `worker-3`.
_NAME = re.compile(r"(?!tmp\w{6})(?:\D+|\D*[a-z]\d{1,4}|\D*[a-z]\d\d?(?!.*[a-z]{8})\D+)")
_TYPE = re.compile(r"^[A-Z]\w*(?: \[\w+\])?: ")
_QUOTED = re.compile(r"""(?<!\w)['‘"“`]([^'‘’"“”`\s]{1,80})['’"”`]""")
_BEFORE_A_CODE = frozenset(["code", "status", "errno", "http", "error", "signal"])
_BARE_LABELS = frozenset(["error", "fatal", "panic", "exception"])


def among(errors: Sequence[str], others: Sequence[str]) -> bool:
    """Whether either's root cause is among the other's errors, whatever its numbers and ids."""
    pairs = [*product(errors[:1], others), *product(errors[1:], others[:1])]
    return any(_are_same(*pair) for pair in pairs)


def quoted_in(errors: Sequence[str], prose: str) -> bool:
    """People quote an error in a sentence with no label that would mark it, or only its message."""
    for error in (each.partition(IN_TEST)[0] for each in errors):
        whole, message = _tokens(error), _tokens(_TYPE.sub("", error))
        part = message if _size(message) >= QUOTED_WORDS else whole
        if _size(part) > 1 and _has_run(_tokens(prose), part):
            return True
    return False


def names(error: str) -> list[str]:
    """What an error is about, such as a key or a module. A short one need not quote it."""
    error = error.partition(IN_TEST)[0]
    quoted = [name for name in _QUOTED.findall(error.lower()) if words(name)]
    message = words(_TYPE.sub("", error))
    return quoted or (message if len(message) <= SHORT_MESSAGE_WORDS else [])


def words(error: str) -> list[str]:
    """Those that stay the same when it is met again."""
    return [token for token in _tokens(error) if token != _ANY_ID]


def _tokens(error: str) -> list[str]:
    error = error.lower()
    # The port says which service is down.
    is_refused = "refused" in error
    found, before = [], ""
    for token in _TOKEN.finditer(error):
        is_subject = token["values"] or (token["port"] and is_refused) or before in _BEFORE_A_CODE
        if (before := token[0]) not in _BARE_LABELS:
            found.append(token[0] if is_subject or _NAME.fullmatch(token[0]) else _ANY_ID)
    return found


def _are_same(one: str, other: str) -> bool:
    """Whether one is the start of the other, or most of it, and they name no different tests."""
    (one, _, test), (other, _, other_test) = one.partition(IN_TEST), other.partition(IN_TEST)
    tests = [words(each.replace("::", ".")) for each in (test, other_test) if each]
    if tests[:1] != tests[-1:]:
        return False
    part, whole = sorted([_tokens(one), _tokens(other)], key=len)
    within = whole if 2 * len(part) >= len(whole) else whole[: len(part)]
    return one == other or (_size(part) > 1 and _has_run(within, part))


def _size(tokens: list[str]) -> int:
    return len(tokens) - tokens.count(_ANY_ID)


def _has_run(tokens: list[str], run: list[str]) -> bool:
    return any(tokens[at : at + len(run)] == run for at in range(len(tokens)))
