"""Finds, checks and rewrites a row's images, videos and sounds."""

import os
import re

from beam_fmt.core.problems import UsageError
from beam_fmt.core.step import Step
from beam_fmt.images.audit import Audit
from beam_fmt.images.options import ImageSettings
from beam_fmt.steps.feature import Context
from beam_fmt.storage import is_remote


class ImageOptions(ImageSettings):
    """Images."""

    def steps(self, context: Context) -> list[Step]:
        resolving = self.resolving(context)
        embeds = any(step.embeds_images for step in resolving)
        return [*resolving, Audit(self.images, context, embeds=embeds, owner=self.bucket_owner)]

    def resolving(self, context: Context) -> list[Step]:
        """Gives the step that loads media, or none if the mode opens nothing."""
        for root in self.image_root:
            _check_root(root)
        if self.images == "keep":
            return []
        has_folder = context.output or context.image_folder
        if self.images == "copy" and context.writes_data and not has_folder:
            raise UsageError(
                "Copies of images need a place."
                " Give ResolveImages a folder=..., or use a whole job."
            )
        from beam_fmt.images.resolve import Resolve

        return [Resolve(self, context)]


def _check_root(root: str) -> None:
    if not is_remote(root):
        if not os.path.isdir(root):
            raise UsageError(f"--image-root {root} is not a folder. Check the path.")
    elif not re.fullmatch(r"(gs|s3)://\w[\w.-]*\w(/.*)?", root):
        raise UsageError("--image-root takes a folder, gs://BUCKET/PATH or s3://BUCKET/PATH.")
