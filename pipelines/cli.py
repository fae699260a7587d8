"""The beam-fmt command."""

import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.engine.workers import dedicate_process
from beam_fmt.version import VERSION
from pipelines.terminal import say_error

_COMMANDS = {
    "convert": "convert",
    "validate": "convert",
    "inspect": "inspect",
    "distill": "distill",
    "run": "distill",
    "formats": "reference",
    "rules": "reference",
}
"""The module of `pipelines.commands` that has each one."""

DATA_FAILED, COULD_NOT_RUN, INTERRUPTED = 1, 2, 130
TYPED = "beam-fmt.typed"
"""The key in a click context's `meta` for the words of the whole command."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[TYPED] = ["beam-fmt", *args, *(["--", *ctx.obj] if ctx.obj else ())]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"Unknown command {cmd_name!r}. {nearest(cmd_name, _COMMANDS)}")
        module = importlib.import_module(f"pipelines.commands.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="beam-fmt", message="%(prog)s %(version)s")
def cli() -> None:
    """Turn LLM post-training data in any common layout into exactly what a trainer loads.

    \b
    Look at your data, and then convert it:
      beam-fmt inspect chats.jsonl
      beam-fmt convert chats.jsonl --to trl -o sft
    """


def run(arguments: Sequence[str]) -> int:
    """Runs the command in this process, and gives its exit status."""
    ours = list(arguments)
    cut = ours.index("--") if "--" in ours else len(ours)
    try:
        status = cli.main(ours[:cut], "beam-fmt", standalone_mode=False, obj=ours[cut + 1 :])
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "beam-fmt"
        say_error(f"{' '.join(error.format_message().split())} See `{path} --help`.")
    except UsageError as error:
        say_error(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say_error(
            f"{where}{error.strerror or error}. Put that right and run the same command again."
        )
    except (click.Abort, KeyboardInterrupt):
        say_error("Interrupted. Run the same command again to resume.")
        return INTERRUPTED
    else:
        return status or 0
    return COULD_NOT_RUN


def main() -> NoReturn:
    """Runs the command as a program of its own, and ends the process."""
    dedicate_process()
    # Nothing is left open or buffered, and tearing down Beam's modules takes a third of a second.
    os._exit(run(sys.argv[1:]))
