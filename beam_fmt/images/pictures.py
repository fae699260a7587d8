"""Decodes an image to its end, and re-encodes one that the target would refuse."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import IO, Any

from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from beam_fmt.core.problems import Problem
from beam_fmt.images.faults import DamagedImage, ImageTooLarge, NotAnImage, why_not_media
from beam_fmt.images.limits import MOST_PIXELS

# Pillow knows more types, but hands some to other programs, and no trainer expects them.
_SUFFIXES = {
    "JPEG": "jpg",
    "PNG": "png",
    "GIF": "gif",
    "BMP": "bmp",
    "PPM": "ppm",
    "WEBP": "webp",
    "TIFF": "tiff",
    "JPEG2000": "jp2",
    "AVIF": "avif",
}
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
_MOST_FRAMES = 10_000
_QUALITY = 90

Image.init()
_TYPES = [name for name in _SUFFIXES if name in Image.OPEN]
# What Pillow warns of is either a row's problem here, or harmless.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, slots=True)
class ImageInfo:
    """Holds what decoding has shown about an image."""

    type: str
    """The file type, by Pillow's name."""
    mode: str
    side: int
    """The length of the longer side, in pixels."""
    frames: int = 1
    lost_frames: int = 0

    @property
    def mime(self) -> str:
        return Image.MIME[self.type]

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.type]


def examine(file: IO[bytes], most_pixels: int = MOST_PIXELS) -> ImageInfo:
    """Decodes the whole image and describes it. One with too many pixels is refused first."""
    with _opened(file) as image:
        _check_pixels(image, most_pixels)
        # Phones write MPO: a JPEG, followed by previews that no trainer reads.
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        mode, side = image.mode, max(image.size)
        if kind == "JPEG":
            # In grey at an eighth of the size, the whole stream is still read.
            image.draft("L", (1, 1))
            image.decodermaxblock = 2**20
            image.load()
            return ImageInfo(kind, mode, side)
        frames = pixels = 0
        for frames, frame in enumerate(ImageSequence.Iterator(image), 1):
            _check_pixels(frame, most_pixels)
            pixels += frame.width * frame.height
            if frames > _MOST_FRAMES or pixels > 10 * most_pixels:
                raise ImageTooLarge(f"its first {frames:,} frames have {pixels:,} pixels")
            frame.load()
    if kind == "PNG":
        # Decoding stops at the last pixel, and skips the checksums.
        with _opened(file) as image:
            image.verify()
    return ImageInfo(kind, mode, side, frames)


def refit(
    file: IO[bytes], was: ImageInfo, side: int, types: Set[str] | None, modes: Set[str] | None
) -> tuple[IO[bytes], ImageInfo]:
    """Re-encodes the first frame: upright, within `side`, and of one of `types` and `modes`."""
    kind = was.type if was.type in {"JPEG", "WEBP"} & set(types or _TYPES) else "PNG"
    side = min(side, was.side)
    with _opened(file) as opened:
        opened.draft(None, (2 * side, 2 * side))
        ImageOps.exif_transpose(opened, in_place=True)
        image = _in_plain_mode(opened, modes)
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        # A colour profile describes one kind of channels. All other metadata goes.
        has_same_colours = was.mode in (image.mode, "P")
        profile = opened.info.get("icc_profile") if has_same_colours else None
        image.info = {}
        settings: dict[str, Any] = {"icc_profile": profile} if profile else {}
        result = io.BytesIO()
        image.save(result, kind, quality=_QUALITY, **settings)
        return result, ImageInfo(kind, image.mode, max(image.size), lost_frames=was.frames - 1)


def _in_plain_mode(image: Image.Image, modes: Set[str] | None) -> Image.Image:
    if image.mode.startswith("I"):
        # Converting 16-bit grey would clip it to white.
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    is_grey = image.mode in ("1", "L") and (modes is None or "L" in modes)
    mode = "RGBA" if image.has_transparency_data else "L" if is_grey else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _check_pixels(image: Image.Image, most: int) -> None:
    if image.width * image.height > most:
        raise ImageTooLarge(f"its {image.width} x {image.height} pixels are more than {most:,}")


@contextlib.contextmanager
def _opened(file: IO[bytes]) -> Iterator[ImageFile.ImageFile]:
    file.seek(0)
    try:
        with Image.open(file, formats=_TYPES) as image:
            yield image
    except Problem:
        raise
    except UnidentifiedImageError:
        file.seek(0)
        raise _unidentified(file.read(512)) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ImageTooLarge("it has more pixels than Pillow opens") from None
    except Exception as error:  # Decoders raise all sorts on damaged bytes.
        raise DamagedImage(f"it cannot be decoded ({error})") from None


def _unidentified(start: bytes) -> Problem:
    if start.startswith(_SIGNATURES):
        return DamagedImage("its header is cut short or damaged")
    return NotAnImage(why_not_media(start) or "it is not an image of a known type")
