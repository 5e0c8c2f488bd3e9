"""Whatever a file holds, the outcome is an import or a coded error."""

import contextlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats import files
from tests.formats.parsing import test_knowledge_files
from thoughtline.core.derived import documents, postings
from thoughtline.core.transfer import import_diff
from thoughtline.errors import InvalidInput, SessionFinalized
from thoughtline.formats import exporting, knowledge_file
from thoughtline.formats.readers import detection
from thoughtline.formats.readers.building import ReadContext
from thoughtline.formats.writers import archive
from thoughtline.models import Caller, Role

CALLER = Caller(1, "team", "ana", Role.WRITER, "token")
TEXTS = list(files.every_text_format().values())
OURS = archive.dumps(
    archive.entry(each.transcript, each.handoffs)
    for text in TEXTS[:3]
    for each in detection.read(text, ReadContext("ana")).sessions
)
HANDOFF_STATE = TEXTS[0].rpartition("```json")[2].rstrip("`")
TREES = [HANDOFF_STATE, OURS, *(text for text in TEXTS[1:] if '"header"' not in text)]
ODD_VALUES = st.sampled_from(
    [
        *(None, True, 0, -1, 2, 1.5, 2**70, 1e300, [], [None], {}, {"a": 1}),
        *("", " ", "main", "workers", "legacy", "merge", "outcome", "reopen", "\0\ud800", "²"),
        *("0001-01-01T00:00:00+23:00", "x" * 2_000, files.uid("seen"), "thought_1741080600004"),
    ]
)


def survives(data):
    with contextlib.suppress(InvalidInput, SessionFinalized):
        for incoming in detection.read(data, ReadContext("ana")).sessions:
            session = incoming.transcript.session
            new_ids = import_diff.step_ids(incoming, session.id, None, {})
            addition = import_diff.addition(CALLER, incoming, session.id, None, new_ids)
            assert addition.session == session
            postings.invert(map(documents.of_step, incoming.transcript.steps), None)
            for format in ("json", "markdown", "mermaid", "decision"):
                exporting.write(format, incoming.transcript, addition.handoffs).encode()


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=400)
@given(
    st.sampled_from(range(len(TREES))),
    st.randoms(use_true_random=True),
    st.lists(ODD_VALUES, max_size=4),
)
def test_any_value_in_any_place(which, random, values):
    tree = json.loads(TREES[which])
    for value in values:
        holder, key = random.choice(list(places(tree)))
        holder[key] = json.loads(json.dumps(value))
    survives(json.dumps(tree))


def damaged(text, random, junk):
    data = text.encode()
    start = random.randrange(len(data))
    return data[:start] + junk + data[start + random.choice([0, 1, 20, len(data)]) :]


@settings(max_examples=200)
@given(st.sampled_from(range(len(TEXTS))), st.randoms(use_true_random=True), st.binary(max_size=4))
def test_any_damage_to_the_bytes(which, random, junk):
    survives(damaged(TEXTS[which], random, junk))


@settings(max_examples=200)
@given(
    st.sampled_from(["YAML", "TOML", "JAVASCRIPT"]),
    st.randoms(use_true_random=True),
    st.text("&*!<:[{}]'\"\\\n\t=#-|?U%0\x07", max_size=5),
)
def test_any_damage_to_a_knowledge_file(syntax, random, junk):
    source = damaged(getattr(test_knowledge_files, syntax), random, junk.encode())
    with contextlib.suppress(InvalidInput):
        knowledge_file.dumps(knowledge_file.read(source.decode(errors="replace"), [])).encode()
