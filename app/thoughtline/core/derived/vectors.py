"""What a session's vector is made from."""

from typing import NamedTuple

from thoughtline.core import failures, findings, subjects, text
from thoughtline.core.derived import languages
from thoughtline.core.derived.model import Model, unit

PROBLEM_CHARS = 300
ANSWER_CHARS = 300
STORY_CHARS = 800
STORY_WEIGHT = 2


class Texts(NamedTuple):
    problem: str
    story: str
    """The problem, the answer, and as much of the way between them as fits."""


def texts_of(finding: findings.Finding) -> Texts:
    title = subjects.gist(finding.title)
    first = finding.problem_text
    is_automatic = finding.title == subjects.title(first) or _is_scaffolding(finding.title, first)
    problem = _gist(first) if is_automatic else title or _gist(first)
    is_in_problem = finding.answer is finding.problem and not finding.recorded
    answer = "" if is_in_problem else _gist(finding.answer_text)
    parts = [text.line(problem, PROBLEM_CHARS), text.line(answer, ANSWER_CHARS)]
    for step in finding.steps:
        if sum(map(len, parts)) >= STORY_CHARS:
            break
        if (said := _gist(step.content)) != answer:
            parts.append(said.removeprefix(parts[0].removesuffix(text.ELLIPSIS)))
    return Texts(parts[0], text.line(" ".join(parts), STORY_CHARS))


def _gist(said: str) -> str:
    return subjects.gist(failures.essence(said))


def _is_scaffolding(title: str, problem: str) -> bool:
    """A stored title may be the start of a traceback."""
    start = title.removesuffix(text.ELLIPSIS)[: subjects.TITLE_CHARS // 3]
    return failures.essence(problem) != problem and start in " ".join(problem.split())


def compute(model: Model, texts: Texts) -> bytes | None:
    """None for a session with no subject, and empty in a language that the model cannot read."""
    if not model.can_read(texts.story):
        return b"" if languages.WORD.search(texts.story) else None
    story = model.embed(texts.story)
    vector = unit(model.embed(texts.problem) + STORY_WEIGHT * story) if texts.problem else story
    return model.scale.pack(vector)
