"""beam-fmt convert and beam-fmt validate."""

from functools import partial
from typing import Any

import click

from beam_fmt.core.problems import UsageError
from beam_fmt.select import MergeOptions
from beam_fmt.select.filters import FilterOptions
from beam_fmt.select.source_column import SourceColumnOptions
from beam_fmt.steps.gate import GateOptions
from beam_fmt.storage.base import STANDARD
from pipelines import jobs
from pipelines.commands.common import (
    JobCommand,
    complete_target,
    inputs_argument,
    output_option,
    parameters,
    reporting_options,
    run_and_report,
)

_NOT_CHECKS = (FilterOptions, SourceColumnOptions, MergeOptions)
_CHECKS = [group for group in jobs.CONVERT_OPTIONS if group not in _NOT_CHECKS]


@click.command(
    cls=JobCommand,
    common=("to", "out", "map", "task", "allow_loss", "dedupe", "split", "overwrite"),
)
@inputs_argument
@click.option(
    "--to",
    required=True,
    metavar="FORMAT",
    shell_complete=complete_target,
    help="The format to write. `beam-fmt formats` lists them.",
)
@output_option(
    required=True, help="A folder, one file such as train.jsonl, or - for standard output."
)
@click.option(
    "--report-dir",
    metavar="FOLDER",
    help="With `-o -`, where the report and the side outputs go. Default: a temporary folder.",
)
@reporting_options
def convert(inputs: tuple[str, ...], to: str, out: str, **options: Any) -> int:
    """Convert data to a trainer's format, checking every row.

    \b
    Convert one file for TRL:
      beam-fmt convert chats.jsonl --to trl -o sft

    \b
    Merge two sources for LLaMA-Factory, and remove near-duplicates:
      beam-fmt convert alpaca.json more-chats/ --to sharegpt --dedupe near -o mix

    INPUT is a file, a folder, a glob, hf://datasets/OWNER/NAME, or - for standard input. The
    training command is in OUT/README.md. Beam's own options follow a `--`.
    """
    shown = out
    if out == STANDARD:
        if options["as_json"]:
            raise UsageError("--json and `-o -` both need standard output. Use --report-dir.")
        shown = options["report_dir"] = options["report_dir"] or jobs.new_report_folder()
    return run_and_report(partial(jobs.convert, inputs, to, out), shown, options)


@click.command(cls=JobCommand, common=("for_", "out"))
@inputs_argument
@click.option(
    "--for",
    "for_",
    metavar="FORMAT",
    shell_complete=complete_target,
    help="Also fail if this format's consumer would refuse the files, or drop or misread a row.",
)
@output_option(required=False, help="A folder for the rejected rows and the report.")
@reporting_options
def validate(inputs: tuple[str, ...], for_: str | None, out: str | None, **options: Any) -> int:
    """Check every row, and exit with 1 if any has an error.

    \b
    Check that a file can be uploaded to OpenAI as it is:
      beam-fmt validate chats.jsonl --for openai
    """
    return run_and_report(partial(jobs.validate, inputs, for_, out), out, options)


convert.params += parameters(jobs.CONVERT_OPTIONS)
validate.params += parameters([GateOptions])
validate.params += parameters(_CHECKS, without=("container", "compression", "shards", "shard_size"))
