"""The Jinja environment, with the filters and globals that templates use."""

import functools
import itertools
import json
import secrets
import zlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup

from thoughtline.clients import configurations
from thoughtline.core import links, subjects, text
from thoughtline.core.log import actions, outcomes
from thoughtline.core.upkeep import moves, own_step, purging
from thoughtline.core.views import answers, step_pages
from thoughtline.errors import ThoughtlineError
from thoughtline.formats.writers import markdown
from thoughtline.limits import MAX_REQUEST_BYTES
from thoughtline.models import NOTE_KINDS, RESOLVABLE, Kind, Role, Step
from thoughtline.web import assets, graph, markup, prose

_KIND_NAMES = {Kind.ABANDON: "Dead end", Kind.MERGE: "Merged", Kind.REOPEN: "Reopened"}


def _time(time: datetime, *, exact: bool = False) -> Markup:
    """site.js rewrites this element as an age, or if it is `exact`, in the local time zone."""
    stamp = time.astimezone(UTC).isoformat(timespec="seconds")
    return Markup(f'<time datetime="{stamp}"{" data-exact" * exact}>{markdown.when(time)}</time>')


@functools.lru_cache(maxsize=1_000)
def _person(name: str) -> Markup:
    """A name with its initial, always in the same colour."""
    return Markup(
        '<span class="person"><span class="avatar hue-{}" aria-hidden="true">{}</span>'
        "<bdi>{}</bdi></span>"
    ).format(zlib.crc32(name.encode()) % graph.HUES, name[:1].upper(), name)


def _kind_name(kind: Kind) -> str:
    return _KIND_NAMES.get(kind) or kind.replace("_", " ").capitalize()


@jinja2.pass_context
def _step_name(page: Context, step: Step) -> str:
    """The step's label, with a long branch name cut, or its kind if it has no number.

    A page that names steps is given `ordinals`, to tell apart those that share a label.
    """
    if step.number is None:
        return _kind_name(step.kind).lower()
    label, ordinal = f"{text.line(step.branch, 30)}:{step.number}", page["ordinals"].get(step.id)
    return f"{label}.{ordinal}" if ordinal else label


def _as_names(*groups: Iterable[str]) -> dict[str, str]:
    """Options for a `<select>` in which each value is also its label."""
    return {name: name for name in itertools.chain(*groups)}


def _sentence(error: ThoughtlineError) -> str:
    return error.message[:1].upper() + error.message[1:]


def _value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("thoughtline.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "as_names": _as_names,
    "completion": outcomes.completion_of,
    "counted": text.counted,
    "found": prose.found,
    "highlighted": prose.highlighted,
    "kind_name": _kind_name,
    "kind_names": lambda kinds: {kind: _kind_name(kind) for kind in kinds},
    "line": text.line,
    "next_actions": actions.listed_by,
    "particulars": markdown.particulars,
    "person": _person,
    "roles_up_to": lambda top: {role: role.capitalize() for role in Role if top.covers(role)},
    "sentence": _sentence,
    "statement": subjects.statement,
    "step_name": _step_name,
    "thousands": "{:,}".format,
    "time": _time,
    "value_text": _value_text,
}
_TEMPLATES.tests["link"] = markup.is_link
_TEMPLATES.globals |= {
    "CLIENTS": configurations.CLIENTS,
    "COMPLETION_LISTS": outcomes.HEADINGS,
    "MAX_REQUEST_BYTES": MAX_REQUEST_BYTES,
    "NOTE_KINDS": NOTE_KINDS,
    "RESOLVABLE": RESOLVABLE,
    "STEP_CHARS": step_pages.STEP_CHARS,
    "MAX_STEPS_PER_PAGE": step_pages.MAX_SIZE,
    "STEPS_PER_PAGE": step_pages.SIZE,
    "answers": answers,
    "asset": assets.path,
    "links": links,
    "may_purge": purging.may_purge,
    "may_redact": own_step.may_redact,
    "may_move": moves.may_move,
    "nonce": lambda: secrets.token_hex(8),
}


def render(template: str, values: Mapping[str, Any]) -> str:
    texts = prose.Prose(as_written=values["visit"].wants_text_as_written)
    return _TEMPLATES.get_template(template).render(values, prose=texts)
