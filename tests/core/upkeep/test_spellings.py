"""A text is found in every spelling that our own writers, JSON or a URL can give it."""

import itertools
import json
import random
from urllib.parse import quote

from thoughtline.core.upkeep.spellings import Spellings
from thoughtline.formats.writers import mermaid, quoting

PIECES = [*"an2u5\"'\\/*_#%&<;:$`é€ЖİŞß😀", "%25", "%40", " ", "\n", "\t"]
ESCAPES = [str, quoting.inline, mermaid._label, quote, lambda said: json.dumps(said)[1:-1]]


def test_random_texts_are_found_however_they_are_escaped():
    chance = random.Random(14)
    for _ in range(150):
        wanted = "q" + "".join(chance.choices(PIECES, k=6)) + "z"
        spellings = Spellings(wanted)
        for escape in ESCAPES:
            assert spellings.redact(f"({escape(wanted)})") == "([redacted])", (wanted, escape)


def test_an_escape_within_an_escape_is_found():
    chance = random.Random(20)
    for _ in range(150):
        wanted = "q" + "".join(chance.choices(PIECES, k=4)) + "z"
        for inner, outer in itertools.product(ESCAPES[3:], ESCAPES):
            stored = outer(inner(wanted))
            assert Spellings(wanted).redact(f"({stored})") == "([redacted])", (wanted, stored)


def test_letters_that_change_length_with_their_case_leave_their_neighbours_whole():
    letters = " ".join(c for c in map(chr, range(0x20000)) if len(c.casefold()) > 1)
    assert Spellings("Straße 7").redact(f"{letters} STRASSE\n 7!") == f"{letters} [redacted]!"
    assert Spellings("IŞIK").redact("Bir ışık.") == "Bir [redacted]."


def test_the_end_of_a_long_repetitive_dump_is_found_whole_or_cut():
    dump = "00 " * 100_000 + "ff"
    spellings = Spellings(dump[-20_000:])
    assert spellings.redact(dump) == dump[:-20_000] + "[redacted]"
    assert spellings.redact_in_copy(dump[:-1] + "…") == dump[:-20_000] + "[redacted]…"


def test_a_near_miss_is_left_and_does_not_backtrack():
    for unit, stored in [("Ж", "Ж"), ("\\$", "\\" * 8 + "$")]:
        said = "z" + stored * 60 + "."
        assert Spellings("z" + unit * 60 + "!").redact(said) == said


def test_only_a_copy_that_was_cut_inside_the_text_loses_its_end():
    spellings = Spellings("swordfish-42")
    assert spellings.redact_in_copy("It is Swordf… and swordfish-4…") == (
        "It is [redacted]… and [redacted]…"
    )
    for kept in ("A swordsman…", "A swor…", "A swordfish swims…", "A swordfish"):
        assert spellings.redact_in_copy(kept) == kept
