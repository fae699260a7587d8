"""Puts local images inside their rows."""

from beam_fmt.core.batch import Batch
from beam_fmt.distill.inlining import ImageParameters, ImageStage


class NormalizeImages(ImageStage[ImageParameters]):
    """Replace each local image path by a data URL.

    Relative paths start from the working directory. A file must be an image, and lie under that
    directory, the input's folder or an image_root. URLs are neither fetched nor checked.
    """

    name = "normalize-images"
    takes = ("mm-seed", "mm-response")
    parameters = ImageParameters
    weight = 16

    def __call__(self, batch: Batch) -> Batch:
        key = self.given.images_key
        return batch.map(
            lambda row: (
                {**row, key: self.inlined(row, batch.origins[batch.index].file)}
                if row.get(key)
                else row
            )
        )
