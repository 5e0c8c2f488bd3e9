"""How a model is meant to be used, from the files that Sentence Transformers saves with it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import pydantic

from thoughtline.core.derived.scale import Vector

POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
POOLINGS: dict[str, Callable[[Vector], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
}

_Config = TypeVar("_Config", bound=pydantic.BaseModel)


class Recipe(NamedTuple):
    pooling: str = "mean"
    pools_prefix: bool = True
    query_prefix: str = ""
    document_prefix: str = ""


class _Pooling(pydantic.BaseModel, extra="allow"):
    pooling_mode: str | list[str] = []
    include_prompt: bool = True


class _Prompts(pydantic.BaseModel):
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None


def read(folder: Path) -> Recipe:
    pooling, config = _parse(_Pooling, folder, POOLING), _parse(_Prompts, folder, PROMPTS)
    # Older files have a flag for each mode, such as `pooling_mode_cls_token`.
    modes = pooling.pooling_mode or [
        name.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for name, is_on in pooling
        if name.startswith("pooling_mode_") and is_on
    ]
    mode = modes if isinstance(modes, str) else " and ".join(modes) or "mean"
    if mode not in POOLINGS:
        raise ValueError(f"it pools by {mode}, and only one of {', '.join(POOLINGS)} can be used")

    def prefix(*names: str) -> str:
        given = map((config.prompts or {}).get, [*names, config.default_prompt_name or ""])
        return next(filter(None, given), "")

    return Recipe(
        mode, pooling.include_prompt, prefix("query"), prefix("document", "passage", "corpus")
    )


def _parse(config: type[_Config], folder: Path, name: str) -> _Config:
    path = folder / name
    try:
        return config.model_validate_json(path.read_text("utf-8-sig") if path.exists() else "{}")
    except pydantic.ValidationError as error:
        raise ValueError(f"its {name} is not valid: {error.errors()[0]['msg']}") from error
