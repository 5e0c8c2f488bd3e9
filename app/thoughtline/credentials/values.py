"""Judges how much a value looks like a credential, and how much its name says that it is one."""

import functools
import re
from enum import IntEnum
from typing import NamedTuple

RANDOM_CHARS = 12


class Look(IntEnum):
    """The less that a name and its syntax say, the higher the value must rank to be masked."""

    NONE = 0
    """A placeholder, a path, a number, a type or a word such as `required`."""
    NAME = 1
    """It could name a variable: `new_value`, `request.token`."""
    WORD = 2
    PHRASE = 3
    """Letters alone, but more of them than a word has."""
    MIXED = 4
    """Letters with digits or symbols: `hunter2`."""
    RANDOM = 5


class Name(NamedTuple):
    kind: str
    needs: Look
    words: frozenset[str]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_PASSWORD = re.compile(r".*pass(?:word|wd|phrase|code)|psk")
_SHORT_PASSWORD = re.compile(r"(?:db|ssh|key|store|require|admin|root|user|bind)?(?:pass|pwd?)")
# After one of these, a token or a key is surely a credential.
_GRANTING = _set(
    """
    api access account admin app auth bearer bot client deploy encryption hmac jwt license master
    oauth private refresh secret session shared signing subscription
    """
)
# After one of these, the word names something that opens nothing.
_HARMLESS = {
    "secret": _set("existing"),
    "token": _set("continuation cursor idempotency lock next page pagination"),
    "key": _set(
        """
        cache commit dedup foreign host idempotency lock object partition primary pub publishable
        retry routing row site sort unique
        """
    ),
}
# As a name's first word, these make it a switch or a message.
_STATES = _set("err error forgot has hide invalid is missing show use wrong")
_VARIANTS = _set("base dev live local new old prod production staging test")
# As a name's last word, these make it a fact about a credential.
_METADATA = _set(
    """
    address algorithm arn at checksum commit date digest dir endpoint env error field file
    fingerprint format hash header host id ids label location name names owner path pattern policy
    prefix re ref regex sha time type uri url user username uuid var version
    """
)
# Words of programs and of their messages, which stand where a value would.
_PLAIN_WORDS = _set(
    """
    any array base bcrypt argon bool boolean buffer byte bytes char dict float int integer list md
    number object optional rsa str string text uint utf varchar aes oauth tls ssl true false yes
    no on off none null nil undefined empty blank default unknown unset auto arg args argument
    config current data entry flag input item match new old option other await function lambda
    requires param parameter prompt raw result self settings stdin this val value vault keychain
    creds credential credentials key pass passwd password pw pwd token tokens basic absent
    forgotten mismatch bad correctly different fails hidden incorrect invalid mandatory ok okay
    present reset same see sent set todo tbd unavailable valid weak wrong a an and are as be by
    can for from has if in is it must not of or the to was with you your
    """
)
_COMMON = _PLAIN_WORDS | _METADATA | _GRANTING
_PLACEHOLDER = re.compile(
    r"""
    [$%#@]\w*[{(].* | \$(?:[A-Z_][A-Z_0-9]*|[A-Za-z_]*[0-9]?|env:\w+)(?:(?:->|[./\[]).*)?
    | %[a-z] | %\w+% | \{.* | <.* | \[(?:masked.*|.*\]) | \(\(.* | \W+ | .*(?:\$\{|\{\{|\{\w*\}).*
    | [\w-]{0,12}(?:\.\.\.|…|\*\*\*|•••|xxxx|XXXX)[\w.*•-]* | [xX-]+
    | (?:[A-Z]+_)*(?:[A-Z]*PASSWORD|PASS|PWD|SECRET|TOKEN|KEY)(?:_[A-Z0-9]+)*
    | (?i:(?:your|insert|replace|example|dummy|fake)[-_ ].* | .*[-_ ]here | redacted | placeholder)
    | (?i:(?:your|my|the|user|db)?[-_]?(?:pass(?:word|wd)?|pwd?|token|(?:api)?[-_]?key))
    """,
    re.VERBOSE | re.DOTALL,
)
# Where a credential is kept, and an option, a colour, a format string or a regular expression.
_REFERENCE = re.compile(
    r"""
    \w+://.* | arn:.* | (?:env|file|vault|ref|secret|ssm):.* | ENC[\[(].* | [A-Za-z]:\\.*
    | [~.]{1,2}/.* | /[a-z_.-]+[0-9]?(?:/.*)? | [A-Z]{2,10}-[0-9]{1,5} | id_\w+ | 1Password
    | /[A-Z][a-z]+/.* | [a-z_-]+(?:/[a-z_-]*+[0-9]*+)++(?:\#\w+)?
    | [\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|env|p12|jks|py|js|ts)(?::[0-9]+)*
    | [\w.]+\(\) | --[a-z].* | \#[0-9a-fA-F]{6} | %s.*
    | .*(?:\\[wdsW][\]+*\\]|\][+*]|\(\?[:P<=!]).*
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(
    r"0x[0-9a-fA-F]{1,8}|[0-9]{1,3}(?:st|nd|rd|th)?-[a-z]+|[-+~v<>=^]{0,2}[0-9][0-9_.,:/+TZ-]*+"
    r"(?:e-?[0-9]+|-?(?:[a-z]{1,2}|(?:bit|byte|char|sec|min|hour|day)s?)|[KMG]i?B?|%)?"
)
_NOT_GENERATED = re.compile(r"\s|://|\.\.\.|…|^\$\{|^\{\{|\[.*(?:a-z|A-Z|0-9).*\]|\\[wds]")
_INFLECTED = re.compile("[a-z]{4,11}(?:ed|ing|ly|tion)")
_IDENTIFIER = re.compile(r"[&*@:!$]{0,2}[^\W\d](?:\w|\??\.|::|->|-)*+[?!]?")


def pieces(name: str) -> list[str]:
    return [piece.lower() for piece in _PIECES.findall(name)]


@functools.lru_cache(maxsize=1024)
def of_name(name: str) -> Name | None:
    """None unless the name speaks of a credential, as `dbPassword` does and `token_url` doesn't."""
    words = [word for word in pieces(name) if not word.isdigit()]
    is_public = "public" in words and "key" in words
    if not words or is_public or words[-1] in _METADATA or words[0] in _STATES:
        return None
    for at in reversed(range(len(words))):
        if found := _of_word(words[at], words[at - 1] if at else ""):
            kind, needs = found
            if at == len(words) - 1 or words[at + 1 :] == ["value"]:
                return Name(kind, needs, frozenset(words))
            if needs < Look.RANDOM:
                is_variant = needs is Look.NAME and (name.isupper() or words[-1] in _VARIANTS)
                return Name(kind, Look.MIXED if is_variant else Look.RANDOM, frozenset(words))
    return None


def _of_word(word: str, before: str) -> tuple[str, Look] | None:
    if _PASSWORD.fullmatch(word):
        return "password", Look.NAME
    if _SHORT_PASSWORD.fullmatch(word):
        return "password", Look.PHRASE
    if before in _HARMLESS.get(word, ()):
        return None
    if word.endswith("secret"):
        return "secret", Look.NAME
    for kind, unqualified in (("token", Look.PHRASE), ("key", Look.RANDOM)):
        if word.endswith(kind):
            qualifier = word.removesuffix(kind) or before
            if qualifier in _GRANTING:
                return kind, Look.NAME
            return (kind, unqualified) if kind == "token" or (word == "key" and before) else None
    if word in ("authorization", "pat"):
        return "token", Look.MIXED if word == "authorization" else Look.RANDOM
    return ("secret", Look.RANDOM) if word in ("auth", "credential", "credentials") else None


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value)) and not is_generated(value)


def is_generated(value: str) -> bool:
    """A password manager's, whose brackets and symbols can pass for code or for a placeholder."""
    parts = _PIECES.findall(value)
    is_choppy = len(parts) >= 4 and sum(map(len, parts)) < 2.5 * len(parts)
    is_varied = value.lower() != value != value.upper() or len(set(value) & set("!@#$%^&")) > 2
    return is_choppy and is_varied and len(value) >= 8 and not _NOT_GENERATED.search(value)


def is_random(value: str) -> bool:
    """Whether some run of letters and digits is too choppy, or has too few vowels, for words."""
    for run in re.findall("[A-Za-z0-9]{8,}", value):
        parts = _PIECES.findall(run)
        numbers = sum(map(str.isdigit, parts))
        if len(run) / len(parts) < (4 if numbers > 1 else 2.6) or numbers > 2:
            return True
        if re.search("[b-df-hj-np-tv-xz]{7}|[B-DF-HJ-NP-TV-XZ]{7}|^[0-9a-f]{12,}$", run):
            return True
        rare, vowels = (sum(map(run.lower().count, letters)) for letters in ("jkqvwxz", "aeiouy"))
        if rare >= 3 and rare >= vowels:
            return True
    return False


def look(value: str, name: Name) -> Look:
    if is_generated(value):
        return Look.RANDOM if len(value) >= RANDOM_CHARS else Look.MIXED
    if len(value) < 3 or is_placeholder(value) or _REFERENCE.fullmatch(value):
        return Look.NONE
    if value.isdigit():
        is_pin = name.kind == "password" and name.needs is Look.NAME and len(value) >= 6
        return Look.WORD if is_pin else Look.NONE
    if _NUMBER.fullmatch(value):
        return Look.NONE
    if " " in value:
        return _of_sentence(value, name)
    if name.kind == "key" and value.endswith("Key"):
        return Look.NAME
    if is_random(value):
        return Look.RANDOM if len(value) >= RANDOM_CHARS else Look.MIXED
    if _IDENTIFIER.fullmatch(value):
        return _of_identifier(value, name)
    return Look.MIXED if len(value) >= 6 else Look.NAME


def _of_sentence(value: str, name: Name) -> Look:
    """A passphrase is told from a message by having none of a message's words."""
    words = pieces(value)
    is_message = any(map(_is_common, words)) or value.endswith((".", ":", " ", ")"))
    is_label = len(words) < 3 or (value[0].isupper() and value.replace(" ", "").isalpha())
    return Look.NONE if is_message or is_label or name.kind == "token" else Look.NAME


def _of_identifier(value: str, name: Name) -> Look:
    parts = pieces(value)
    words = [part for part in parts if not part.isdigit()]
    digits = sum(map(str.isdigit, value))
    if not words:
        return Look.MIXED if digits else Look.NONE
    if not digits and (name.words | {"x"}).issuperset(words):
        return Look.NONE
    is_common = any(_is_common(word) for word in words if len(word) > 2)
    if is_common and len(parts) == 1 and words != ["secret"] and words != ["admin"]:
        return Look.NONE
    if digits >= 3 and len(value) >= 6 and not re.search("(?:128|256|384|512)(?:$|[-_])", value):
        return Look.MIXED
    if is_common and "." in value:
        return Look.NONE
    if re.fullmatch("[a-z]+(?:-[a-z]+)+", value) and name.words != {"secret"}:
        is_common = all(map(_is_common, words))
    if re.fullmatch("(?:Password|Secret|Admin)[0-9]+", value):
        return Look.MIXED
    if is_common or re.search(r"[._:>]|^[&*@]", value):
        is_leet = re.search("[A-Za-z][0-9]+[a-z]{2}|[0-9]!$", value) and "." not in value
        # A variable that holds a password is nearly always called one, as `db_password` is.
        is_chosen = name.kind == "password" and (words[-1] not in name.words or "secret" in words)
        if not is_leet and is_chosen and len(words) > 1 and re.fullmatch(r"[a-z][\w-]*", value):
            return Look.WORD
        return Look.MIXED if is_leet else Look.NAME
    if (digits or value.endswith("!")) and len(value) >= 6:
        return Look.MIXED
    return Look.PHRASE if len(value) >= 16 else Look.WORD if len(value) > 3 else Look.NAME


def _is_common(word: str) -> bool:
    return word in _COMMON or word.removesuffix("s") in _COMMON or bool(_INFLECTED.fullmatch(word))
