"""Moved to beam_fmt.wording."""

from beam_fmt.wording import size as size
