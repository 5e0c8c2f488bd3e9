"""The `lateral` toolset."""

import typing
from typing import Annotated, TypedDict, TypeVar

from pydantic import Field

from thoughtline.core import links, techniques, text
from thoughtline.core.techniques import Direction
from thoughtline.core.writing import lateral
from thoughtline.errors import InvalidInput
from thoughtline.formats import media_types
from thoughtline.models import MAIN
from thoughtline.tools.calling.fields import Name, SessionId, StepReference, StepText
from thoughtline.tools.calling.registry import Context, Effect, Link, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, CamelArguments

R = TypeVar("R", bound="LateralResult")

DIRECTIONS: dict[str, Direction] = {name: name for name in typing.get_args(Direction)}


class LateralResult(TypedDict):
    thoughtId: str
    isRebellion: bool
    challengesAssumption: bool
    branchInfo: str
    branchId: str
    sessionId: str
    technique: str
    provocation: str
    uri: str


class GenerateArguments(CamelArguments):
    problem: StepText
    previous_thought_id: StepReference | None = None
    force_rebellion: bool = Field(False, description="Only techniques that oppose")
    content: StepText | None = Field(None, description="Your own idea or answer, to store")
    session_id: SessionId | None = None
    technique: Annotated[Name | None, UNLISTED] = Field(
        None, description=f"One of {', '.join(techniques.BY_NAME)}"
    )


@tool(
    "When you are stuck, get a provocation: a lateral technique (inversion, extreme scale, a far "
    "analogy and more) aimed at the problem and the session's assumptions. The server only poses "
    "the question. You answer it, and can store the answer as content with previousThoughtId.",
    title="Get a provocation",
    effect=Effect.ADDS,
)
async def generate_unreasonable_thought(
    context: Context, args: GenerateArguments
) -> Reply[LateralResult]:
    if args.technique and args.technique not in techniques.BY_NAME:
        raise InvalidInput(
            f"there is no technique {text.quoted(args.technique)}. "
            f"Choose from {', '.join(techniques.BY_NAME)}.",
            fields="technique",
        )
    provoked = await lateral.generate(
        context.db,
        context.caller,
        args.problem,
        session_id=args.session_id,
        previous=args.previous_thought_id,
        rebellious=args.force_rebellion,
        technique=techniques.BY_NAME.get(args.technique or ""),
        content=args.content,
    )
    branch = provoked.step.branch
    return _reply(
        provoked, _result(provoked, "Main branch" if branch == MAIN else f"Branch: {branch}")
    )


class ForkArguments(CamelArguments):
    thought_id: StepReference
    direction: Name = Field(json_schema_extra={"enum": list(DIRECTIONS)})
    content: StepText | None = Field(None, description="Your own version, to store")
    session_id: SessionId | None = None


class ForkResult(LateralResult):
    direction: str


@tool(
    "Push any stored step further, against itself or sideways, on a new branch. The server poses "
    "a provocation, and you answer it.",
    title="Push a thought further",
    effect=Effect.ADDS,
)
async def branch_thought(context: Context, args: ForkArguments) -> Reply[ForkResult]:
    provoked = await lateral.fork(
        context.db,
        context.caller,
        args.thought_id,
        DIRECTIONS.get(args.direction, "tangential"),
        session_id=args.session_id,
        content=args.content,
    )
    if args.direction not in DIRECTIONS:
        provoked.warnings.append(
            f"direction is one of {', '.join(DIRECTIONS)}; tangential was used."
        )
    step = provoked.step
    info = f"Branch: {step.branch}, forked from {step.parent_id}"
    return _reply(provoked, {**_result(provoked, info), "direction": args.direction})


def _result(provoked: lateral.Provoked, branch_info: str) -> LateralResult:
    step = provoked.step
    return {
        "thoughtId": step.id,
        "isRebellion": step.is_rebellion,
        "challengesAssumption": step.challenges_assumption,
        "branchInfo": branch_info,
        "branchId": step.branch,
        "sessionId": step.session_id,
        "technique": provoked.technique.name,
        "provocation": provoked.provocation,
        "uri": links.step_uri(step.id),
    }


def _reply(provoked: lateral.Provoked, data: R) -> Reply[R]:
    description = f"A lateral thought, by {data['technique']}"
    link = Link(data["uri"], data["thoughtId"], media_types.JSON, description)
    return Reply(data, links=[link], links_first=True, warnings=provoked.warnings)
