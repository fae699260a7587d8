"""Holds what the commands that run a job share: their options, their progress and their summary."""

import contextlib
import logging
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click
import msgspec

from beam_fmt.core import jsontext
from beam_fmt.core.options import Options, choices, flag
from beam_fmt.core.problems import DataFailed
from beam_fmt.core.wording import inert, many
from beam_fmt.formats import FORMATS
from beam_fmt.report.build import Report
from pipelines.cli import DATA_FAILED, TYPED
from pipelines.progress import showing_progress
from pipelines.runners import NEWS
from pipelines.summary import print_sources, print_summary
from pipelines.terminal import say

F = TypeVar("F", bound=Callable[..., Any])

_RARE_GROUPS = ("EasyDistill rows", "Speed")
"""The groups of options that the help lists last."""


class _GroupedOption(click.Option):
    title = "Options"


class JobCommand(click.Command):
    """Lists its `common` options first in its help, and the others by group."""

    def __init__(self, *args: Any, common: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.common = common

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        others = {
            each.name: each for each in self.get_params(ctx) if isinstance(each, click.Option)
        }
        sections = {"Common options": [others.pop(name) for name in self.common]}
        for option in others.values():
            sections.setdefault(getattr(option, "title", "Options"), []).append(option)
        for title in sorted(sections, key=lambda title: title in _RARE_GROUPS):
            if records := [row for each in sections[title] if (row := each.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)


def parameters(
    groups: Iterable[type[Options]], without: Iterable[str] = ()
) -> list[click.Parameter]:
    """Makes the Click options of some groups. Click collects the words, and a group checks them."""
    made: list[click.Parameter] = []
    for group in groups:
        for name, (field, kind) in group.declared().items():
            if name in without:
                continue
            words, default = choices(kind), field.default
            shown = f"  [default: {default}]" if default not in (None, (), False) else ""
            option = _GroupedOption(
                [flag(name), name],
                is_flag=kind is bool or None,
                multiple=typing.get_origin(kind) is tuple,
                metavar=field.metadata["metavar"] or ("|".join(words) if words else None),
                help=field.metadata["help"] + shown,
                shell_complete=_completer(words) if words else None,
            )
            option.title = (group.__doc__ or "").splitlines()[0].rstrip(".")
            made.append(option)
    return made


def _completer(words: Iterable[str]) -> Callable[[Any, Any, str], list[str]]:
    """Makes the function with which a shell completes one of these words."""
    return lambda _context, _parameter, start: [word for word in words if word.startswith(start)]


complete_target = _completer([name for name, each in FORMATS.items() if each.write])
inputs_argument = click.argument(
    "inputs", nargs=-1, required=True, type=click.Path(), metavar="INPUT..."
)


def output_option(*, required: bool, help: str) -> Callable[[F], F]:
    """Makes the decorator that adds `-o`."""
    return click.option(
        "-o", "--output", "out", required=required, type=click.Path(), metavar="OUT", help=help
    )


def reporting_options(command: F) -> F:
    """Adds --quiet and --json to a command."""
    command = click.option(
        "-q", "--quiet", is_flag=True, help="Print nothing unless the run fails."
    )(command)
    return click.option(
        "--json", "as_json", is_flag=True, help="Print the report on standard output."
    )(command)


def run_and_report(
    job: Callable[..., Report], shown_out: str | None, options: dict[str, Any]
) -> int:
    """Calls `job` with the options that were given, prints its report, and gives an exit status."""
    quiet, as_json = options.pop("quiet"), options.pop("as_json")
    given = {name: value for name, value in options.items() if value not in (None, (), False)}
    context = click.get_current_context()
    given |= {"beam_args": context.obj, "command_line": context.meta.get(TYPED)}
    try:
        with showing_progress(quiet=quiet) as progress, _telling_news(quiet=quiet):
            report = job(**given, progress=progress)
    except DataFailed as failed:
        report = failed.report
    if as_json:
        click.echo(msgspec.json.format(jsontext.encode(report)))
    if "state" in report:
        if not quiet:
            _print_receipt(report)
    elif report["failure"] or not quiet:
        print_summary(report, shown_out)
    return DATA_FAILED if report["failure"] else 0


def _print_receipt(receipt: Report) -> None:
    if receipt["state"] == "submitted":
        say(inert(f"Submitted: {receipt['job_page']}"))
        say(inert(f"The output is complete once {receipt['report']} exists."))
        return
    if prompt := receipt.get("first_prompt"):
        say("The first prompt:")
        for message in prompt:
            say(inert(f"[{message['role']}]\n{message['content']}\n", keep="\n"))
    for each in receipt.get("calls", ()):
        calls = ("" if each["exact"] else "up to ") + many(each["calls"], "call")
        stored = f" Stored replies answer {each['stored']:,} more." if each["stored"] else ""
        say(f"{each['stage']} would make {calls}.{stored}")
    if sources := receipt.get("by_source"):
        say("Estimated from a sample of each source, which shows only some of the duplicates:")
        print_sources(sources, failed=bool(receipt["shortfall"]))
    if shortfall := receipt.get("shortfall"):
        say(inert(f"The run would probably stop. {shortfall}"))
    size, blocks = receipt["input_size"], receipt["blocks"]
    say(
        f"The job would read {size:,} bytes in {many(blocks, 'block')} on the"
        f" {receipt['runner']} runner. Nothing was written. Leave out --dry-run to run it."
    )


class _News(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(inert(record.getMessage()))


@contextlib.contextmanager
def _telling_news(*, quiet: bool) -> Iterator[None]:
    handler, level = _News(), NEWS.level
    NEWS.addHandler(handler)
    NEWS.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        yield
    finally:
        NEWS.removeHandler(handler)
        NEWS.setLevel(level)
