"""The `thoughtline` command.

Each command imports what it needs when it runs, so that `--help` and `bridge` start quickly.
"""

import gc
import io
import sys
from typing import Annotated

import typer

import thoughtline
from thoughtline.cli import target, terminal
from thoughtline.cli.commands import (
    actions,
    admit,
    audit,
    backup,
    bridge,
    connect,
    demo,
    digest,
    doctor,
    export,
    hook,
    import_,
    knowledge,
    login,
    migrate,
    move,
    project,
    prune,
    redact,
    reindex,
    restore,
    search,
    serve,
    sessions,
    setup,
    show,
    skill,
    stdio,
    token,
    update,
    workspace,
)
from thoughtline.errors import ThoughtlineError

# The garbage collector's threshold. At the default of 700 it runs often during imports and calls.
YOUNG_OBJECTS = 20_000

app = typer.Typer(
    name="thoughtline",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command(rich_help_panel="Run")(serve.serve)
app.command(rich_help_panel="Run")(demo.demo)
app.command(rich_help_panel="Run")(stdio.stdio)
app.command(rich_help_panel="Run")(bridge.bridge)
app.command(rich_help_panel="Run")(login.login)
app.command(rich_help_panel="Run")(login.logout)
app.command(rich_help_panel="Run")(setup.setup)
app.command(rich_help_panel="Run")(connect.connect)
app.command(rich_help_panel="Run")(hook.hook)
app.add_typer(skill.commands, rich_help_panel="Run")
app.command(rich_help_panel="Work")(sessions.sessions)
app.command(rich_help_panel="Work")(show.show)
app.command(rich_help_panel="Work")(search.search)
app.add_typer(actions.commands, rich_help_panel="Work")
app.command(rich_help_panel="Work")(digest.digest)
app.command(rich_help_panel="Work")(update.update)
app.command(rich_help_panel="Work")(move.move)
app.add_typer(project.commands, rich_help_panel="Work")
app.add_typer(knowledge.commands, rich_help_panel="Work")
app.command("import", rich_help_panel="Work")(import_.import_files)
app.command(rich_help_panel="Work")(export.export)
app.add_typer(workspace.commands, rich_help_panel="Administer")
app.add_typer(token.commands, rich_help_panel="Administer")
app.command(rich_help_panel="Administer")(admit.invite)
app.add_typer(admit.commands, rich_help_panel="Administer")
app.command(rich_help_panel="Administer")(audit.audit)
app.command(rich_help_panel="Administer")(redact.redact)
app.command(rich_help_panel="Administer")(prune.prune)
app.command(rich_help_panel="Administer")(migrate.migrate)
app.command(rich_help_panel="Administer")(backup.backup)
app.command(rich_help_panel="Administer")(restore.restore)
app.command(rich_help_panel="Administer")(reindex.reindex)
app.command(rich_help_panel="Administer")(doctor.doctor)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"thoughtline {thoughtline.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Durable, searchable sequential thinking for a whole team, on one MCP URL."""


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe otherwise takes the locale's encoding, which may lack characters of stored text.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="thoughtline")
    except ThoughtlineError as error:
        terminal.inform(" ".join([*str(error).splitlines(), target.closing_note()]).rstrip())
        sys.exit(1)
    finally:
        if note := target.closing_note():
            terminal.inform(note)
