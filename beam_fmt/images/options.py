"""Declares the options for images."""

import re
from typing import Literal

from beam_fmt.core.options import flag, option, parse_size
from beam_fmt.core.problems import UsageError
from beam_fmt.images.limits import MOST_BYTES, MOST_PIXELS, PILLOW_MOST_PIXELS
from beam_fmt.steps.feature import Feature

Mode = Literal["keep", "check", "absolute", "copy", "inline"]


class ImageSettings(Feature):
    """The values of the options for images, which the steps read."""

    images: Mode = option(
        default="keep",
        help="keep: do not open images. check: decode each one. The others check too, and write"
        " absolute paths, copies in OUT/images, or inline data URLs.",
    )
    image_root: tuple[str, ...] = option(
        default=(),
        metavar="FOLDER",
        help="A folder or bucket from which relative paths start, and under which files are read.",
    )
    max_image_side: int | None = option(
        default=None, metavar="N", help="Shrink larger images to N pixels, with copy or inline."
    )
    max_image_bytes: int | str = option(
        default=f"{MOST_BYTES // 10**6}MB", metavar="SIZE", help="Refuse a larger image file."
    )
    max_image_pixels: int = option(
        default=MOST_PIXELS, metavar="N", help="Refuse an image with more pixels."
    )
    bucket_owner: str | None = option(
        default=None,
        metavar="ACCOUNT",
        help="For bedrock: the AWS account that owns the media's bucket, unless a row names it.",
    )
    allow_private_hosts: bool = option(
        default=False, help="Also fetch from private, loopback and link-local addresses."
    )
    fetches_per_host: int = option(
        default=32, metavar="N", help="How many requests a worker sends to one host at once."
    )
    fetch_timeout: float = option(
        default=20.0, metavar="SECONDS", help="How long to wait for a server on each try."
    )

    def __post_init__(self) -> None:
        for name, most in (
            ("max_image_side", 65_535),
            ("max_image_pixels", PILLOW_MOST_PIXELS),
            ("fetches_per_host", 256),
            ("fetch_timeout", 3600),
        ):
            if (value := getattr(self, name)) is not None and not 0 < value <= most:
                raise UsageError(
                    f"{flag(name)} cannot be {value}. Give a number above 0, up to {most:,}."
                )
        parse_size("max_image_bytes", self.max_image_bytes)
        if self.bucket_owner is not None and not re.fullmatch("[0-9]{12}", str(self.bucket_owner)):
            raise UsageError(
                f"--bucket-owner cannot be {self.bucket_owner!r}. Give an account's 12 digits."
            )
        if self.max_image_side and not self.rewrites_content:
            raise UsageError("--max-image-side makes new images. Add --images copy or inline.")

    @property
    def rewrites_content(self) -> bool:
        return self.images in ("copy", "inline")
