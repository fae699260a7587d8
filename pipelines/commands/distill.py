"""beam-fmt distill and beam-fmt run."""

import click


@click.group()
def distill() -> None:
    """Run one of EasyDistill's stages that need no model."""


@click.command()
def run() -> None:
    """Run the steps of a recipe as one pipeline."""
