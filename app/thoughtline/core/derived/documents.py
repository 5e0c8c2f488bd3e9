"""What is searched: each session's title, and each step with all that it says."""

from collections.abc import Iterator, Sequence

from thoughtline.core import analysis, ids
from thoughtline.core.derived import postings
from thoughtline.models import Details, Session, Source, Step

Document = tuple[int, Sequence[str]]


def document(
    session_id: str,
    version: int,
    content: str,
    details: Details | None = None,
    sources: Sequence[Source] | None = None,
) -> Document:
    terms = analysis.terms(content)
    if extra := "\n".join(_other_texts(content, details or {}, sources or ())):
        terms += analysis.terms(extra)
    terms += tuple(map(file_term, (details or {}).get("files", ())))
    return postings.document(ids.search_key(session_id), version), terms


def file_term(path: str) -> str:
    """Stands for one whole path. No word begins with a slash, so no query has it by chance."""
    return f"/{ids.digest(path)}"


def of_title(session: Session) -> Document:
    return document(session.id, postings.TITLE, session.title)


def of_step(step: Step) -> Document:
    return document(step.session_id, step.version, step.content, step.details, step.sources)


def searched_text(step: Step) -> str:
    others = _other_texts(step.content, step.details, step.sources)
    return " · ".join(filter(None, [step.content, *others]))


def _other_texts(content: str, details: Details, sources: Sequence[Source]) -> Iterator[str]:
    """What a step says outside its content."""
    yield from filter(None, (details.get("branch"), details.get("summary"), details.get("problem")))
    yield from filter(None, [details.get("checked")])
    yield from (
        *details.get("ruled_out", ()),
        *details.get("files", ()),
        *details.get("tags", ()),
        *details.get("axioms_used", ()),
        *details.get("assumptions_challenged", ()),
    )
    for source in sources:
        yield from filter(None, (source["uri"], source["locator"], source["excerpt"]))
    for name, value in details.get("completion", {}).items():
        if value and name != "evidence_step_ids" and value != content:
            yield from value if isinstance(value, list) else [value]
