"""Shortening text without changing what its code means."""

import random

import pytest

from thoughtline.core import text
from thoughtline.core.retrieval import snippets

COMMANDS = "Run these:\n```sh\nsystemctl stop app\nrm -rf /var/app/cache\nsystemctl start app\n```"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            COMMANDS,
            "Run these: `systemctl stop app` ⏎ `rm -rf /var/app/cache` ⏎ `systemctl start app`",
        ),
        ("~~~\nif a:\n    b()\n~~~\nDone.", "`if a:` ⏎ `    b()` ⏎ Done."),
        ("Try ```\r\necho `date`\r\nls", "Try `` echo `date` `` ⏎ `ls`"),
        ("Fix: git fetch\ngit add .\n\ngit commit", "Fix: git fetch ⏎ git add . ⏎ git commit"),
        ("- make clean\n- make all", "- make clean ⏎ - make all"),
        ("Split  on `'  '`,\tnot on one.", "Split on `'  '`, not on one."),
        ("## The cause\nThe disk\nis full.\n\nFree it.", "## The cause The disk is full. Free it."),
    ],
)
def test_lines_of_code_are_never_joined(said, shown):
    assert text.line(said, 200) == shown


def test_code_is_left_out_whole():
    assert text.line("Clear it with `rm -rf /var/app/cache/old`.", 35) == "Clear it with…"
    assert text.line(COMMANDS, 50) == "Run these: `systemctl stop app` ⏎…"
    assert text.cut(COMMANDS, 50) == "Run these:\n```sh\nsystemctl stop app\n…"
    assert text.line("`make one two three four`", 16) == "`make one two…"


def test_a_snippet_that_starts_in_a_block_keeps_its_lines_apart():
    shown = snippets.around(f"{'It is slow. ' * 20}{COMMANDS}\nThat is all.", ["cach"])
    assert shown == "…`rm -rf /var/app/cache` ⏎ `systemctl start app` ⏎ That is all."


def test_any_text_gives_one_bounded_line():
    rng = random.Random(1)
    parts = ["`", "```", "~~~", "\n", "\r", "\u2028", "\x85", " ", "a", "word.", "漢", "- ", "# "]
    for _ in range(2_000):
        said, size = "".join(rng.choices(parts, k=rng.randrange(30))), rng.randrange(4, 60)
        shown = text.line_of_bytes(said, size)
        assert len(shown.splitlines()) <= 1
        assert text.wire_size(shown) <= size


@pytest.mark.parametrize(
    "sentences",
    [
        ["`find . -name '*.pyc' -delete` leaves bytecode.", "It is stale."],
        ["Run find . -name x, then go test ./... and cd .. again.", "Use ok ? 1 : 0 there."],
        ["It prints `Done. Bye!` twice, e.g. on CI.", "Why?", "**Nobody knows.**", "Yet."],
        ["Pourquoi ?", "Le cache est vide."],
        ["缓存是空的。", "为什么？"],
    ],
)
def test_a_sentence_does_not_end_inside_code(sentences):
    assert list(text.sentences(" ".join(sentences))) == sentences


def test_headings_items_and_blocks_are_sentences():
    said = "## Plan\nTwo steps\n1. Stop it\n2. Run\n```\na. b\n\nc\n```\nThat is all"
    assert list(text.sentences(said)) == [
        "## Plan",
        "Two steps",
        "1. Stop it",
        "2. Run",
        "`a. b` ⏎ `c`",
        "That is all",
    ]
