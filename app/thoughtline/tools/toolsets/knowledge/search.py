"""`search_thoughts`, of the `knowledge` toolset."""

from typing import Annotated, NotRequired, TypedDict, cast

from pydantic import Field
from pydantic.alias_generators import to_camel

from thoughtline.core import dates, links, projects, text
from thoughtline.core.retrieval import hits
from thoughtline.core.retrieval.filters import Filter
from thoughtline.core.views import answers
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import MAIN, Kind, without_empty
from thoughtline.tools.calling.fields import BranchName, Cursor, Name, SessionId, TimeZone
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import CamelArguments
from thoughtline.tools.toolsets import labels
from thoughtline.tools.toolsets.notes import step_views
from thoughtline.tools.toolsets.notes.reading import StepKind

DEFAULT_HITS = 10
MOST_HITS = 100
TEXT_BYTES = 200


class SearchArguments(CamelArguments):
    query: str = Field("", max_length=MAX_STEP_CHARS, description="Words, an error or a paragraph")
    session_id: SessionId | None = None
    kind: StepKind | None = None
    author: Name | None = None
    project: Name | None = None
    since: Name | None = Field(None, description="ISO date, today, or an age such as 7d")
    until: Name | None = None
    timezone: TimeZone = None
    branch_id: BranchName | None = None
    is_rebellion: bool | None = None
    challenges_assumption: bool | None = None
    limit: Annotated[float, Field(json_schema_extra={"type": "integer"}, allow_inf_nan=False)] = (
        DEFAULT_HITS
    )
    cursor: Cursor | None = None


class SearchHit(labels.Answer, total=False):
    id: str
    sessionId: str
    title: str
    kind: str
    snippet: str
    author: str
    branchId: str
    isRebellion: bool
    challengesAssumption: bool
    timestamp: int
    uri: str
    superseded: bool
    deadEnd: bool
    resolved: bool
    outdated: bool
    source: str
    private: bool
    mark: str
    replacedBy: str
    assignee: str
    project: str
    status: str
    concluded: bool
    problem: str
    checked: str
    ruledOut: list[str]
    files: list[str]
    detailsTruncated: bool


class SearchResult(TypedDict):
    count: int
    thoughts: list[SearchHit]
    cursor: NotRequired[str | None]


@tool(
    "Search all that the team's sessions hold: thoughts, notes, titles, conclusions and outcomes. "
    "Call it before investigating something that may have been seen before. Best match first, or "
    "newest first with no query. Hits are snippets: read more with read_session.",
    title="Search sessions",
    effect=Effect.READS,
)
async def search_thoughts(context: Context, args: SearchArguments) -> Reply[SearchResult]:
    since, until, warnings = dates.span(args.since, args.until, args.timezone)
    wanted = Filter(
        session_id=args.session_id,
        project=projects.scope(args.project),
        author=args.author,
        since=since,
        until=until,
        kind=Kind(args.kind) if args.kind else None,
        branch=args.branch_id,
        is_rebellion=args.is_rebellion,
        challenges_assumption=args.challenges_assumption,
    )
    limit = min(int(args.limit), MOST_HITS) if args.limit >= 1 else DEFAULT_HITS
    page = await hits.search(
        context.db,
        context.caller,
        args.query,
        wanted,
        cursor=args.cursor,
        limit=limit,
        meaning=context.meaning,
    )
    data: SearchResult = {
        "count": len(page.hits),
        "thoughts": [_shown(hit, context.caller.current_project) for hit in page.hits],
        "cursor": page.cursor,
    }
    if not 1 <= args.limit <= MOST_HITS:
        warnings.append(f"limit is 1 to {MOST_HITS}; {limit} was used.")
    return Reply(data, warnings=warnings)


def _shown(hit: hits.Hit, own_project: str | None) -> SearchHit:
    session, step, snippet, card = hit
    made = step or session
    shown: SearchHit = {
        "id": made.id,
        "sessionId": session.id,
        "title": text.line_of_bytes(session.title, 120),
        "kind": step.kind.value if step else "title",
        "snippet": snippet,
        "author": made.author,
        "branchId": step.branch if step else MAIN,
        "isRebellion": bool(step and step.is_rebellion),
        "challengesAssumption": bool(step and step.challenges_assumption),
        "timestamp": int(made.created_at.timestamp() * 1000),
        "uri": links.step_uri(step.id) if step else links.session_uri(session.id),
    }
    state: SearchHit = {
        "project": labels.other_project(session, own_project),
        "source": labels.source(session, 120),
        "private": bool(session.private_to),
        "mark": session.mark.kind if session.mark else "",
        "replacedBy": session.mark.replaced_by or "" if session.mark else "",
    }
    shown |= without_empty(state)
    if card and card.is_answered:
        after = answers.headed(card.later, card.reopened)
        shown |= cast(SearchHit, labels.in_fields(card.said, card.basis, after, TEXT_BYTES))
    if step is None:
        is_concluded = bool(card and card.is_concluded)
        return shown | without_empty(SearchHit(status=session.status, concluded=is_concluded))
    for name, value in step_views.recorded(step, TEXT_BYTES).items():
        shown |= cast(SearchHit, {to_camel(name): value})
    if card and card.answer_id != step.id:
        # Beside another answer, it would read as the check of that one.
        shown.pop("checked", None)
    flags: SearchHit = {
        "superseded": bool(step.superseded_by),
        "deadEnd": step.kind is Kind.ABANDON or step.branch in session.dead_ends(),
        "resolved": bool(step.resolved_by),
        "outdated": bool(step.outdated_by),
        "assignee": step.assignee or "",
    }
    return shown | without_empty(flags)
