"""Defines the problems of an image, a video or a sound, and of the reference to it."""

from beam_fmt.core.problems import Problem


class MissingFile(Problem):
    """No file is at the path that the row names.

    A relative path is tried under each `--image-root`, beside the input file, and in the working
    directory.

    Fix: name the folder that the paths start from with `--image-root`.
    """


class UnreadableFile(Problem):
    """The file is there, but the system or the bucket would not give its content.

    Fix: check its permissions, then feed `errors/` in again.
    """


class ForbiddenPath(Problem):
    """The row names a file outside the allowed folders, or in a bucket that was not named.

    Data from strangers must not reach your other files. Links count by where they lead.

    Fix: if you trust the place, allow it with `--image-root`.
    """


class PrivateHost(Problem):
    """The URL, or a redirect from it, leads to a private, loopback or link-local address.

    Data from strangers must not reach the network that the workers run in.

    Fix: if you trust the data, add `--allow-private-hosts`.
    """


class InvalidReference(Problem):
    """The reference is not a path, a data URL, or a valid http, https, file, gs or s3 URL.

    Fix: correct the reference.
    """


class InvalidBase64(Problem):
    """A data URL does not hold valid base64.

    Fix: encode the file again, as `data:image/png;base64,...`.
    """


class UrlNotFound(Problem):
    """The server says that nothing is at the URL (HTTP 404 or 410).

    Fix: correct the URL, or leave the row out.
    """


class FetchFailed(Problem):
    """The server refused, failed or did not answer in time, after any retries.

    Fix: feed `errors/` in again later, perhaps with a lower `--fetches-per-host` or a higher
    `--fetch-timeout`.
    """


class TooManyRedirects(Problem):
    """The URL redirects more than five times.

    Fix: put the final URL in the row.
    """


class NotAnImage(Problem):
    """The content is not an image of a known type. Often it is a web page or a Git LFS pointer.

    The known types are JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, JPEG 2000 and PPM.

    Fix: point the row at the image itself.
    """


class NotMedia(Problem):
    """A video or a sound is empty, is a web page, or is a file without a media suffix.

    These files are not decoded, so only the name keeps a row from copying any file that it likes.

    Fix: point the row at the file itself, under a name such as `clip.mp4`.
    """


class DamagedImage(Problem):
    """The image cannot be decoded to its end. Usually it was cut short.

    Fix: download or copy it again.
    """


class ImageTooLarge(Problem):
    """The file has more bytes or pixels than the limit, or than the target takes.

    Fix: raise `--max-image-bytes` or `--max-image-pixels`. For a target's limit, shrink it with
    `--max-image-side`.
    """


class RefusedImageType(Problem):
    """The target does not take this type of image, and the mode in use cannot re-encode it.

    Fix: use `--images inline` or `--images copy`.
    """


class FramesDropped(Problem):
    """An image with several frames was shrunk or re-encoded, and only its first frame is left.

    Fix: list the frames that matter as images of their own.
    """

    outcome = "warning"


class UnusableReference(Problem):
    """The target's consumer cannot open this kind of reference, such as a local path for OpenAI.

    `validate --for` rejects the row. `convert` keeps it, with a warning, unless the kind is right
    and the service would refuse the image's type, size or path.

    Fix: use the `--images` mode that the message names.
    """


def why_not_media(start: bytes) -> str | None:
    """Names a file that often arrives in place of media, such as a web page, from its start."""
    if not start:
        return "it is empty"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    is_page = text.startswith((b"<!doctype html", b"<html", b"<head", b"<body"))
    return "it is a web page" if is_page else None


class NoBucketOwner(Problem):
    """Bedrock needs the account that owns the bucket of each image or video, and the row has none.

    Fix: give the account's 12 digits with `--bucket-owner`.
    """
