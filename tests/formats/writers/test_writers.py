import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.formats import files
from thoughtline.errors import InvalidInput
from thoughtline.formats.readers import detection
from thoughtline.formats.readers.building import ReadContext
from thoughtline.formats.writers import decision, markdown, mermaid, quoting

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *("```", "~~~", "\n", "\r", "\n\n", "# ", "> ", "- ", "1. ", "---", "===", "    ", "|", "\\"),
    *("<script>", "<!--", "-->", "![a](b)", "[a]: b", "*", "_", "&amp;", "word", "direction TB"),
    *('"]', "end", "%%{init}%%", ";", "click s1 call x()"),
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def transcript_of(data):
    return detection.read(data, ReadContext("ana")).sessions[0].transcript


def with_text_everywhere(text):
    cited = [{"uri": f"u{text}", "locator": f"l{text}", "excerpt": f"e{text}"}]
    notes = [
        files.note("a", text, "evidence") | {"sources": cited},
        files.note("b", f"{text}d", "decision", f"{text}b", branch_from="a"),
    ]
    completion = {"outcome": f"{text}o", "rationale": f"r{text}", "risks": [f"{text}k"]}
    whole = files.notes_archive(notes, completion=completion) | {"title": f"{text}t"}
    return transcript_of(files.pretty(whole))


def outline(document):
    """The blocks of a document but for those that hold stored text, and all markup inside them."""
    tokens = PARSER.parse(document)
    inner = {child.type for token in tokens for child in token.children or ()}
    blocks = [
        (token.type, token.level)
        for token in tokens
        if token.type in ("heading_open", "list_item_open", "html_block", "hr", "code_block")
    ]
    return blocks, inner - {"text", "text_special"}


@pytest.mark.parametrize("write", [markdown.document, decision.record])
@given(HOSTILE.filter(str.strip))
@example("````\n# out\n```")
def test_stored_text_cannot_break_out_of_markdown(write, text):
    assert outline(write(with_text_everywhere(text))) == outline(write(with_text_everywhere("x")))


CHAT = st.lists(st.sampled_from([*PIECES, "`", "``", "* ", "[a](b)", "<a:b>", "]", "+ "])).map(
    "".join
)


@given(CHAT.filter(str.strip), CHAT)
@example("`", "` [a](b) `")
@example("* # a", "\\")
def test_text_for_a_chat_can_forge_no_block_and_no_link(said, title):
    tokens = PARSER.parse(f"- {quoting.for_chat(said)} — [t{quoting.for_chat(title)}](ours)")
    inner = [child for token in tokens for child in token.children or ()]
    assert [token.tag for token in tokens if token.nesting >= 0] == ["ul", "li", "p", ""]
    assert [child.attrs["href"] for child in inner if child.type == "link_open"] == ["ours"]
    assert not {"image", "html_inline"} & {child.type for child in inner}


def test_text_for_a_chat_keeps_its_code_and_stars():
    said = r"**Fix:** run `rm -rf *.pyc`, set `a[0] < b`, and see C:\temp\my_file #12 for $5."
    assert quoting.for_chat(said) == said


@given(HOSTILE)
def test_markdown_holds_each_step_exactly(text):
    assert text in markdown.document(with_text_everywhere(text))


@given(HOSTILE)
def test_stored_text_cannot_break_out_of_mermaid(text):
    def skeleton(graph):
        return re.sub(r'"(?:(?!direction )[\w ,.?!\'/+=…-]|#\d+;)+"', "", graph)

    plain = mermaid.graph(with_text_everywhere("x"))
    assert skeleton(mermaid.graph(with_text_everywhere(text))) == skeleton(plain)


def test_the_graph_shows_forks_merges_and_revisions():
    graph = mermaid.graph(transcript_of(files.mail_queue().handoff()))
    assert 'subgraph b2["workers, merged"]' in graph
    assert all(edge in graph for edge in ("s2 --> s3", "s7 --> s8", "s5 -. revises .-> s2"))


def test_a_decision_record_holds_what_stands_and_not_what_was_superseded():
    record = decision.record(transcript_of(files.every_text_format()["notes-archive"]))
    assert "## Decision\n\n> The proxy buffered bodies.\n\nBasis: stated" in record
    assert "## Other decisions\n\n> Turn buffering off." in record
    assert "The proxy buffers bodies. Source: logs/proxy.txt" in record
    assert "virus scanner" not in record


def test_a_decision_record_needs_a_finalized_session():
    with pytest.raises(InvalidInput, match="finalize_session"):
        decision.record(transcript_of(files.staged_store()))


def test_our_markdown_is_recognised_even_if_it_quotes_a_handoff():
    document = markdown.document(with_text_everywhere(files.mail_queue().handoff()))
    with pytest.raises(InvalidInput, match="export it as JSON"):
        transcript_of(document)
