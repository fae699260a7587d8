"""Builds and checks Beam's own options, which follow a `--`. Beam ignores an unknown one.

Beam ignores one that it does not know.
"""

import argparse
import contextlib
import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from beam_fmt.core.problems import UsageError

_OURS = {
    "--runner": "Put --runner before the `--`.",
    "--dry_run": "Put --dry-run before the `--`.",
    "--help": "Put --help before the `--`.",
    "--streaming": "Leave it out: the job runs in batch mode.",
    "--direct_running_mode": "Use --workers before the `--`.",
}
_SECRETS = ("--s3_access_key_id", "--s3_secret_access_key", "--s3_session_token")


def beam_options(beam_args: Sequence[str], runner: str, **defaults: Any) -> Any:
    """Builds Beam's options. The user's `beam_args` win over `defaults`, which may be None."""
    flags = [f"--{name}={value}" for name, value in defaults.items() if value is not None]
    return PipelineOptions(
        [*flags, *beam_args], runner=runner, save_main_session=False, pipeline_type_check=False
    )


def check_beam_args(beam_args: Sequence[str], more: Callable[[], Iterable[str]] = tuple) -> None:
    """Refuses unknown or harmful options. `more` is asked, if need be, for the runner's own."""
    for name in (word.partition("=")[0] for word in beam_args):
        if name in _OURS:
            raise UsageError(f"beam-fmt sets Beam's {name} itself. {_OURS[name]}")
        if name in _SECRETS:
            raise UsageError(f"{name} would be copied into the job. Use the AWS_* variables.")
    parser = _beam_parser()
    if not _unknown(parser, beam_args):
        return
    for name in more():
        with contextlib.suppress(argparse.ArgumentError):  # Python's Beam knows it too.
            parser.add_argument(f"--{name}", nargs="?")
    for word in _unknown(parser, beam_args):
        name, known = word.partition("=")[0], re.findall(r"--[\w-]+", parser.format_usage())
        close = difflib.get_close_matches(name.replace("-", "_"), known, n=1, cutoff=0.7)
        advice = f"Did you mean {close[0]}?" if close else "Put beam-fmt's own before the `--`."
        raise UsageError(f"Beam has no option {name!r}. {advice}")


def unknown_to_beam(beam_args: Sequence[str]) -> list[str]:
    """Gives the words of `beam_args` that are none of Beam's options."""
    return _unknown(_beam_parser(), beam_args)


def _beam_parser() -> argparse.ArgumentParser:
    parsers: list[argparse.ArgumentParser] = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
    parsers[0].exit_on_error = False
    return parsers[0]


def _unknown(parser: argparse.ArgumentParser, beam_args: Sequence[str]) -> list[str]:
    try:
        return parser.parse_known_args(beam_args)[1]
    except argparse.ArgumentError as error:
        raise UsageError(f"Beam refuses {error}. Check the options after the `--`.") from None
