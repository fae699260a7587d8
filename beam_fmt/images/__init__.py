"""Finding, checking and rewriting a row's images, videos and sounds."""

from beam_fmt.images.options import ImageOptions

__all__ = ["ImageOptions"]
