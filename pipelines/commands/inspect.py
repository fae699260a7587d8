"""beam-fmt inspect."""

import click


@click.command()
def inspect() -> None:
    """Look at a sample of the input: formats, columns, problems and conversations."""
