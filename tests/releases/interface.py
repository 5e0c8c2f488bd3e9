"""Every public name as plain data, and what counts as breaking one."""

import typer

from thoughtline import cli, errors, server
from thoughtline.settings import Settings
from thoughtline.tools import catalog
from thoughtline.tools.calling import registry
from thoughtline.tools.resources import prompts, resources

_PROSE = ("description", "unlisted", "asked_for")


def current():
    codes = {kind.code for kind in vars(errors).values() if hasattr(kind, "code")}
    app = server.create_app(Settings(database_url="sqlite:///never-opened.db", _env_file=None))
    return {
        "tools": {tool.name: _tool(tool) for tool in catalog.TOOLS},
        "prompts": {
            p["name"]: [given["name"] for given in p["arguments"]] for p in prompts.LISTING
        },
        "resources": [template["uriTemplate"] for template in resources.TEMPLATES],
        "error_codes": sorted(codes),
        "routes": sorted(route.path for route in app.routes),
        "settings": [f"THOUGHTLINE_{name.upper()}" for name in Settings.model_fields],
        "commands": dict(_commands("thoughtline", typer.main.get_command(cli.app))),
    }


def _tool(tool):
    return {
        # The first name in a `toolsets` option that lists it.
        "toolset": next(n for n in registry.TOOLSETS if tool.toolset in catalog.parse_toolsets(n)),
        "role": tool.role.value,
        "arguments": _without_prose(tool.schema),
        "results": tool.listing["outputSchema"].get("properties", {}),
    }


def _without_prose(schema):
    kept = {key: value for key, value in schema.items() if key not in _PROSE}
    if "items" in kept:
        kept["items"] = _without_prose(kept["items"])
    if "properties" in kept:
        kept["properties"] = {k: _without_prose(part) for k, part in kept["properties"].items()}
    return kept


def _commands(path, command):
    yield path, [spelling for option in command.params for spelling in option.opts]
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


_LIMITS = {
    **dict.fromkeys(("maximum", "maxLength", "maxItems"), lambda then, now: now >= then),
    **dict.fromkeys(("minimum", "minLength", "minItems"), lambda then, now: now <= then),
    "required": lambda then, now: set(now) <= set(then),
    "enum": lambda then, now: set(now) >= set(then),
}


def breaks(then, now, path=""):
    """Where `now` lacks something that `then` had, or asks for more. Additions are no break."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in now.keys() & _LIMITS.keys():
            if key not in then or not _LIMITS[key](then[key], now[key]):
                yield f"{path}/{key} is stricter"
        for key in then.keys() - _LIMITS.keys():
            if key in now:
                yield from breaks(then[key], now[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(then, list) and isinstance(now, list):
        for item in then:
            if all(any(breaks(item, candidate)) for candidate in now):
                yield f"{path} lacks {item}"
    elif then != now:
        yield f"{path} was {then!r} and is {now!r}"
