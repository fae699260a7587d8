"""beam-fmt inspect."""

from typing import Any

import click
import msgspec

from beam_fmt.containers import ReadOptions
from beam_fmt.core import jsontext
from beam_fmt.inspection.checks import READING
from beam_fmt.inspection.one_row import survey_line
from beam_fmt.inspection.survey import survey
from beam_fmt.storage import StorageOptions
from beam_fmt.storage.standard import saving_standard_input
from pipelines.commands.common import JobCommand, complete_target, inputs_argument, parameters
from pipelines.inspection import print_line, print_survey


@click.command(cls=JobCommand)
@inputs_argument
@click.option(
    "--to",
    metavar="FORMAT",
    shell_complete=complete_target,
    help="Preview rows in this format, and find what it would refuse.",
)
@click.option(
    "--line", type=click.IntRange(1), metavar="N", help="Show the one row that an error names."
)
@click.option(
    "--tokenizer",
    metavar="NAME_OR_FOLDER",
    help="Show a row as this model's chat template writes it, with the tokens in the loss marked.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def inspect(
    inputs: tuple[str, ...], to: str | None, line: int | None, as_json: bool, **options: Any
) -> None:
    """Take a quick look at a sample of the input.

    Shows formats, columns, problems, a few conversations, the targets that can hold the data, and
    the command to type next.
    """
    values = {name: value for name, value in options.items() if value not in (None, (), False)}
    StorageOptions.pick(values).apply()
    with saving_standard_input(inputs) as names:
        found = survey(names, to, values) if line is None else survey_line(names, line, to, values)
    if as_json:
        click.echo(msgspec.json.format(jsontext.encode(found)))
    elif line is None:
        print_survey(found)
    else:
        print_line(found)


inspect.params += parameters((*READING, ReadOptions, StorageOptions))
