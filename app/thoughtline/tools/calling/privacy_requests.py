"""Recognises a request for privacy that is not spelled `private`, so that it is never ignored."""

import re

from thoughtline.core import text
from thoughtline.errors import InvalidInput
from thoughtline.models import JsonObject
from thoughtline.tools.calling import cleanup

NAME = "private"

_HIDING = re.compile(
    "priv.*|confidential|secret|sensitive|hidden|hide|personal|incognito|restricted"
)
_AUDIENCE = re.compile("privacy|visib.*|shar(?:ed?|ing)")
_EVERYONE = re.compile(r"publi|shared|team|workspace|everyone|default|normal|open|^all$")
_SHOWING = re.compile("publi.*|shar.*|visib.*")
_NEGATIONS = {"no", "not", "non", "dont", "never"}
_YES, _NO = {"true", "1", "yes", "on"}, {"false", "0", "no", "off", "none"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# After a long text, a model may write its next arguments into that text as XML tags.
_INLINED = re.compile(r"<(?:private|[\w:]{0,20}parameter name=.?private.?)>\s*true", re.IGNORECASE)


def is_one(name: str, value: object) -> bool:
    """For an argument or option that we do not know, such as `visibility: "private"`."""
    if isinstance(value, dict):
        return any(is_one(*item) for item in value.items() if not isinstance(item[1], dict))
    if isinstance(value, list):
        return any(is_one(name, item) for item in value[:100] if isinstance(item, str))
    said = str(value)[:100].strip().lower() if isinstance(value, str | int) else ""
    words = [word.lower() for word in _WORD.findall(name[:100])]
    if said not in _YES | _NO:
        # An audience that we cannot read is taken to be narrower than the team.
        is_narrow = said and any(map(_AUDIENCE.fullmatch, words)) and not _EVERYONE.search(said)
        return bool(is_narrow or (said.isalpha() and _HIDING.fullmatch(said)))
    is_yes = (said in _YES) == _NEGATIONS.isdisjoint(words)
    return any(map((_HIDING if is_yes else _SHOWING).fullmatch, words))


def honoured(
    tool: str, arguments: JsonObject, declared: JsonObject, warnings: list[str]
) -> JsonObject:
    """The arguments, with any such request as `private`. A tool without that refuses it."""
    asking = [
        name
        for name, value in arguments.items()
        if (name == NAME or name not in declared)
        and is_one(name, value)
        and cleanup.declared_name(name, declared) in (None, NAME)
    ]
    if asking and NAME not in declared:
        raise InvalidInput(
            f"{tool} cannot honour {text.quoted(text.storable(asking[0]))}, so nothing was stored. "
            "Only a session can be private, with all that is written to it: call create_session "
            "or update_session with private: true.",
            fields=NAME,
        )
    texts = (value for value in arguments.values() if isinstance(value, str))
    if not (asking or (NAME in declared and any(map(_INLINED.search, texts)))):
        return arguments
    if asking != [NAME]:
        warnings.append("The call asks for privacy in other words, so private: true was used.")
    dropped = set(asking)
    return {name: value for name, value in arguments.items() if name not in dropped} | {NAME: True}
