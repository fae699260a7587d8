"""Reads one image file as a data URL, for the stages, which fetch nothing."""

import io
from collections.abc import Sequence

from beam_fmt.images.limits import MOST_BYTES
from beam_fmt.images.references import check_size, encode_data, naming_reference
from beam_fmt.images.search_path import SearchPath
from beam_fmt.storage import store_for


def inline_file(reference: str, folders: Sequence[str]) -> str:
    """Gives the image at a path or `file://` URL as a data URL, or raises a `Problem`.

    A relative path is tried under each of `folders` in turn, and nothing outside them is read.
    """
    from beam_fmt.images.pictures import examine

    with naming_reference(reference):
        located = SearchPath(folders).find(reference)
        check_size(located.size, MOST_BYTES)
        content = store_for(located.real).read(located.real)
        return encode_data(examine(io.BytesIO(content)).mime, content)
