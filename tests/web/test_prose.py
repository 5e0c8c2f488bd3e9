"""Stored text becomes Markdown, and nothing more."""

import html.parser
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thoughtline.core import text
from thoughtline.web import prose

TAGS = "a blockquote br code em h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul"
PIECES = [
    *"[]()<>!*`\"'|#&\\\n :-",
    *("<script>", "<img src=x onerror=alert(1)>", "](", "![x](", "```", "\n|:-|-:|\n", "&#106;"),
    *("javascript:alert(1)", "data:text/html,x", "https://example.com/", "//example.com", "x"),
]


class Checked(html.parser.HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        for name, value in attributes:
            assert name in ("href", "title", "rel", "class", "start", "value", "tabindex")
            assert name != "href" or value.startswith(("https://", "http://", "mailto:"))


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_text_makes_markup_of_its_own(source):
    Checked().feed(prose.Prose().blocks(source))
    Checked().feed(prose.Prose().line(source, 200))


@given(st.text("ab1 .-+#>!|=:()]'\"\t", max_size=12))
def test_a_line_that_skips_the_parser_comes_out_as_if_it_had_not(rest):
    def shown(source):
        return " ".join(
            html.unescape(str(prose.Prose().blocks(source))).replace("</p>", " ").split()
        )

    assert shown(f"a{rest}") == shown(f"\na{rest}")


@pytest.mark.parametrize(
    ("source", "rendered"),
    [
        ("# Title", "<h4>Title</h4>"),
        ("<b>bold</b>", "&lt;b&gt;bold&lt;/b&gt;"),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("![x](https://example.com/a.png)", '!<a href="https://example.com/a.png" rel="noopener'),
        ("[hidden]: https://example.com", "[hidden]: https://example.com"),
        ("|a|\n|-:|\n|1|", '<td class="align-right">1</td>'),
        (">" * 50 + " deep", "&gt; deep"),
    ],
)
def test_markdown_hides_nothing_and_loads_nothing(source, rendered):
    assert rendered in prose.Prose().blocks(source)


def visible(rendered):
    return html.unescape(re.sub("<[^>]*>", "", rendered)).strip()


@pytest.mark.parametrize(
    "source",
    [
        *("pkg/__init__.py", "__init__ calls __new__", "_a_b_", "LIKE '_a_'", "&amp; &#106;"),
        *("rm build/*.o dist/*.whl", "src/**/*.py tests/**/*.py", "**/node_modules/**", "ls *a*"),
        *("2*3*4", "a**2 + b**2", "f(*args, **kwargs) g(*a, **k)", "int **p, *q;", "count(*) *"),
        *(r"^\d+\.\d+$", ".*foo.*", "s/a*/b*/", r"\(a\)\*", "handlers[name]()", "x[0](y)"),
        *(r"C:\Users\me\_cache\.env", r"\\server\share\*.txt", "make \\\n  all", "~/a ~/b"),
        *(
            "- old\n+ new",
            ">>> 1 + 1",
            ">= 5",
            "* * * * * job",
            "# set it\nx = 1",
            "a: 1\n---\nb: 2",
        ),
        *('"**/*.ts", "**/dist/**"', "**/dist,**/build", "**.js,**.ts", "com.acme.**, org.**"),
        *(
            "a.**.b.**.c",
            '"**" or "**"',
            "__my-dir__",
            "rm -rf *cache* *tmp*",
            "apt purge *nvidia* _old_",
            "> 5 ms",
            "/**\n* Adds.\n*/",
            "* * * * * * a",
        ),
        *("def f():\n    return 1", "f(x)\n~~~^^^", "|a|b|\n|-|-|\n|1|2|3|"),
    ],
)
def test_paths_patterns_and_code_outside_backticks_stay_as_written(source):
    assert visible(prose.Prose().blocks(source)) == source
    assert visible(prose.Prose().line(source)) == text.flat(source)


NAMES = st.sampled_from(["*", "**", "*.py", "test_*", "__init__.py", "_cache", ".env", "a_", "src"])
PATHS = st.builds(str.join, st.sampled_from("/\\"), st.lists(NAMES, min_size=2, max_size=4))


@settings(max_examples=300)
@given(st.lists(PATHS, min_size=1, max_size=4))
def test_no_run_of_paths_and_globs_loses_a_character(paths):
    source = f"Remove {' and '.join(paths)} now"
    assert visible(prose.Prose().blocks(source)) == source


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["**/*.py", "**/dist", "a/**", "**/a/**", "*.o"]), max_size=4),
    st.sampled_from(["", "'", '"']),
    st.sampled_from([",", ", ", ";", " "]),
)
def test_no_list_of_globs_loses_a_character(globs, quote, separator):
    source = f"[{separator.join(quote + glob + quote for glob in globs)}]"
    assert visible(prose.Prose().blocks(source)) == source


@pytest.mark.parametrize(
    ("source", "rendered"),
    [
        ("It is **not** *that* _slow_.", "<strong>not</strong> <em>*that*</em> <em>_slow_</em>."),
        ("**Cause:** the ~~cache~~", "<strong>Cause:</strong> the <s>cache</s>"),
        ("**pkg/__init__.py** is", "<strong>pkg/__init__.py</strong> is"),
        ("**`a*b`** and *two words*", "<strong><code>a*b</code></strong> and <em>*two words*</em>"),
        ("***both***", "<em>*<strong>both</strong>*</em>"),
        ("日本**語**です", "日本<strong>語</strong>です"),
        ("## Plan\n- one\n* two", "<h5>Plan</h5>\n<ul>\n<li>one</li>\n</ul>\n<ul>\n<li>two</li>"),
        ("1. one\n5. five", '<li value="5">five</li>'),
        ("**.env**. **/etc/hosts**, **a**/b", "<strong>.env</strong>. <strong>/etc/hosts</strong>"),
        ("- >= 5\n- > 7\n- # of rows", "<li>&gt;= 5</li>\n<li>&gt; 7</li>\n<li># of rows</li>"),
        ("> 1. one", "<blockquote>\n<ol>"),
        ("> said", "<blockquote>\n<p>said</p>"),
        ("```diff\n- a\n+ b\n```", "<code>- a\n+ b\n</code>"),
    ],
)
def test_real_markdown_is_rendered(source, rendered):
    assert rendered in prose.Prose().blocks(source)


def test_a_fenced_block_on_one_line_is_a_span_for_each_command():
    shown = prose.Prose().line("## Fix\n```sh\n# Stop it\nstop *a*\nstart\n```")
    assert shown == "Fix <code># Stop it</code> ⏎ <code>stop *a*</code> ⏎ <code>start</code>"


def test_only_a_text_that_was_cut_leads_to_the_rest():
    for render in (prose.Prose().blocks, prose.Prose().line):
        assert visible(render("one two three…", 14, "/all")) == "one two three…"
        assert re.fullmatch("one two… ?Read the rest", visible(render("one two three", 12, "/all")))


def test_a_page_s_worth_of_marks_is_shown_plain_unless_it_was_asked_for():
    page, half = prose.Prose(), "*a* " * (prose.MARKS_PER_PAGE // 4 + 1)
    assert "<em>" in page.blocks(half)
    assert page.blocks(half) == f'<p class="verbatim">{half}</p>'
    assert "<em>" in page.blocks(half, own_budget=True)
