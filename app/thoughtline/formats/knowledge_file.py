"""Project knowledge as a file: the branches server's `config.json`, or the same in YAML or TOML."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from thoughtline.core import text
from thoughtline.core.knowledge import knowledge
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.formats.parsing import config_text, decoding
from thoughtline.limits import MAX_JSON_DEPTH
from thoughtline.models import JsonObject

WRAPPER = "projectKnowledge"
# A second top-level key. It lists the entries that have keywords or whose value is an object.
METADATA = "thoughtlineEntries"

_PLACEHOLDER_CHARS = 200
_PLACEHOLDER = re.compile(
    r"""
    your[ _-].* | <[\w -]+> | todo | tbd | change[ _-]?me | x{3,}
    | (?:add|describe|enter|insert|put)[ ].*[ ]here\.? | .*[ ]goes[ ]here\.?
    | (?:\S+[ ]-[ ])?description[ ](?:of|and)[ ]\w+
    # The branches server's example has two more, which no general form covers.
    | how[ ]to[ ]debug[ ]and[ ]fix | the[ ]tool[ ]will[ ]detect[ ]keywords.*
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Fact:
    key: str
    value: Any
    keywords: list[str] = field(default_factory=list)


def read(source: str, repairs: list[str], name: str = "", *, is_sent: bool = False) -> list[Fact]:
    """Nested objects become dotted keys. Any other value is one entry."""
    tree = config_text.parse(source, repairs, name, is_sent=is_sent)
    if not isinstance(tree, dict):
        raise decoding.fault(1, "knowledge is an object of keys and values, and this is not one")
    metadata = {}
    if WRAPPER in tree:
        if others := [key for key in tree if key not in (WRAPPER, METADATA)]:
            repairs.append(f"Left out {text.listed(others)}: only {WRAPPER} holds knowledge.")
        tree, metadata = tree[WRAPPER], tree.get(METADATA, {})
        if not isinstance(tree, dict):
            raise _fault_at_key(
                source, WRAPPER, f"{WRAPPER} should be an object of keys and values"
            )
    keywords = _keywords(metadata, source)
    facts: dict[str, Fact] = {}
    for written, value in _flattened(tree, "", keywords):
        if len(facts) == knowledge.MAX_ENTRIES:
            raise LimitExceeded(
                f"a workspace has at most {len(facts):,} knowledge entries, and the file has more. "
                "Nothing was imported."
            )
        try:
            edit = knowledge.Edit(key=written, value=value, keywords=keywords.get(written, []))
            key = knowledge.checked(edit).key
        except InvalidInput as error:
            raise _fault_at_key(source, written, error.message.removesuffix(".")) from None
        if key in facts:
            raise _fault_at_key(
                source, key, f"two values have the key {text.quoted(key)}. Rename one"
            )
        facts[key] = Fact(key, value, keywords.get(key, []))
    if unedited := [key for key, fact in facts.items() if _has_placeholder(fact.value)]:
        repairs.append(
            f"These look like unedited placeholders from an example: {text.listed(unedited, 20)}. "
            "Assistants would be told them as facts, so fill them in or delete them."
        )
    return list(facts.values())


def dumps(facts: Iterable[Fact]) -> str:
    """A `config.json` that `read` turns into the same facts, and that the branches server loads."""
    ordered = sorted(facts, key=lambda fact: fact.key)
    keys = {fact.key for fact in ordered}
    tree: JsonObject = {}
    for fact in ordered:
        node, parts, depth = tree, fact.key.split("."), 0
        # If "a" has a value of its own, "a.b" cannot nest under it and stays a dotted key.
        while depth < len(parts) - 1 and ".".join(parts[: depth + 1]) not in keys:
            node, depth = node.setdefault(parts[depth], {}), depth + 1
        node[".".join(parts[depth:])] = fact.value
    metadata = {
        fact.key: {"keywords": fact.keywords}
        for fact in ordered
        if fact.keywords or isinstance(fact.value, dict)
    }
    config = {WRAPPER: tree, METADATA: metadata} if metadata else {WRAPPER: tree}
    return json.dumps(config, indent=2, ensure_ascii=False) + "\n"


def _has_placeholder(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_placeholder, value))
    is_short_text = isinstance(value, str) and len(value) <= _PLACEHOLDER_CHARS
    return is_short_text and bool(_PLACEHOLDER.fullmatch(value.strip()))


def _fault_at_key(source: str, key: str, cause: str) -> InvalidInput:
    """Finds the key's line by looking for each of its parts in turn, which suits every syntax."""
    offset = 0
    for part in key.split(".", MAX_JSON_DEPTH):
        pattern = rf"""(?<![\w-]){re.escape(part[:1000]) or '""'}["']?[ \t]*[:=.\]]"""
        if found := re.compile(pattern).search(source, offset):
            offset = found.end() - 1
    return decoding.fault(decoding.line_at(source, offset), cause)


def _keywords(metadata: Any, source: str) -> dict[str, list[str]]:
    try:
        keywords = {key: entry.get("keywords", []) for key, entry in metadata.items()}
    except AttributeError:
        raise _fault_at_key(
            source, METADATA, f"{METADATA} should hold an object for each key"
        ) from None
    for key, words in keywords.items():
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise _fault_at_key(source, f"{METADATA}.{key}", "keywords should be a list of strings")
    return keywords


def _flattened(tree: JsonObject, prefix: str, entries: JsonObject) -> Iterator[tuple[str, Any]]:
    """Yields dotted keys with their values. An object whose key is in `entries` stays whole."""
    for name, value in tree.items():
        key = prefix + name
        if isinstance(value, dict) and value and key not in entries:
            yield from _flattened(value, f"{key}.", entries)
        else:
            yield key, value
