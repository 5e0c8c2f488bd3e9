from typing import Annotated

import typer


def hook(
    client: Annotated[
        str, typer.Argument(metavar="CLIENT", help="One of claude-code, codex, gemini.")
    ],
    url: Annotated[
        str | None, typer.Option(help="Default: THOUGHTLINE_URL, or the latest login.")
    ] = None,
    no_errors: Annotated[
        bool, typer.Option("--no-errors", help="Send no failed command's output.")
    ] = False,
    no_edits: Annotated[
        bool, typer.Option("--no-edits", help="Send no edited file's path.")
    ] = False,
    no_reminder: Annotated[
        bool, typer.Option("--no-reminder", help="Do not ask for a finding at the end of a turn.")
    ] = False,
) -> None:
    """Relay a coding agent's hook event from stdin to the server, and print the answer.

    `setup` installs it. It gives up after two seconds, and whatever fails, it prints `{}`, says
    why on stderr, and exits with status 0. It reads no `.env` file.
    """
    from thoughtline.clients import relay

    given = {"--no-errors": no_errors, "--no-edits": no_edits, "--no-reminder": no_reminder}
    relay.main([client, "--url", url or "", *filter(given.get, given)])
