"""The `readout` command. Each command imports its libraries when it runs, so that `--help` is quick."""

import gc
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer
from typer.core import TyperGroup, TyperOption

from pipeline.cli.terminal import complain
from pipeline.errors import UserError
from pipeline.version import VERSION

# Each command is the function of that name in the module of that name.
COMMANDS = {
    "Start": ("demo", "init", "check", "compare"),
    "Report": ("run", "analyze", "explain", "serve"),
    "Plan and decide": ("plan", "decide"),
    "Operate": ("ui", "status", "snapshots", "diff", "rollback", "forget"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command. Returns 0 when done, 2 when the user's configuration or input is wrong, and otherwise 1."""
    if arguments is not None:
        return _execute(list(arguments))
    # Importing our libraries makes half a million lasting objects, which the collector would go over again and again.
    gc.set_threshold(1_000_000 if sys.argv[1:2] == ["run"] else 100_000)  # A server must not hoard garbage.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")  # Looking for them reads a file of every package.
    status = _execute(sys.argv[1:])
    gc.freeze()
    return status


def _execute(words: list[str]) -> int:
    try:
        group = typer.main.get_group(_application(words))
        _hide_types_of_flags(group)
        group(words, prog_name="readout")
    except SystemExit as ended:
        return int(ended.code or 0)
    except UserError as mistake:
        complain(f"Error: {mistake}")
        return 2
    except Exception as failure:
        first_line = str(failure).strip().partition("\n")[0]
        complain(f"Error: {type(failure).__name__}: {first_line}", trace=traceback.format_exc())
        return 1
    return 0


def _application(words: list[str]) -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    application.callback()(_readout)
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in words[:1] if words and words[0] in panels else panels:
        command = getattr(import_module(f"pipeline.cli.{name}"), name)
        application.command(name, rich_help_panel=panels[name])(command)
    return application


def _hide_types_of_flags(group: TyperGroup) -> None:
    """Typer would show a flag as `--yes <bool>`, as if it took a value."""
    for command in (group, *group.commands.values()):
        for parameter in command.get_params(typer.Context(command, **group.context_settings)):
            if isinstance(parameter, TyperOption) and parameter.is_flag:
                parameter.metavar = " "


def _print_version(asked: bool) -> None:
    if asked:
        print(f"readout {VERSION}")
        raise typer.Exit


def _readout(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Which model or prompt should we use? Answers from the logs you already have, as a static site."""
