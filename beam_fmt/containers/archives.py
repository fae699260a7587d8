"""Streams the data files inside zip and tar archives. None is ever unpacked by name."""

import lzma
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, Self, cast

from beam_fmt.containers.buffer import CHUNK_SIZE, Buffer
from beam_fmt.containers.chunk import DamagedInput, UnsupportedInput
from beam_fmt.containers.compression import decompress
from beam_fmt.containers.links import Links
from beam_fmt.containers.sniffing import WORKBOOK
from beam_fmt.core.wording import printable

Member = tuple[str, Iterator[bytes]]

_MAX_TAR_HEADER = 16 * 1024 * 1024
_MAX_LINK_SIZE = 4096
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OverflowError)


def _damaged(kind: str) -> DamagedInput:
    return DamagedInput(f"the {kind} archive is cut short or damaged. Download or copy it again.")


def is_workbook(file: IO[bytes]) -> bool:
    """Tells whether a zip archive is an .xlsx workbook."""
    with _open_zip(file) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except (*_ZIP_FAULTS, NotImplementedError):
        raise _damaged("zip") from None


def zip_members(file: IO[bytes]) -> Iterator[Member]:
    """Gives a zip's data files in the order of their names, as a folder's files are."""
    with _open_zip(file) as archive:
        if {"[Content_Types].xml", "content.xml", "Index/Document.iwa"} & set(archive.namelist()):
            raise UnsupportedInput(f"this is {WORKBOOK}")
        links = Links()
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            name = entry.filename
            if stat.S_ISLNK(entry.external_attr >> 16):
                target = Buffer(_zip_blocks(archive, entry)).read(_MAX_LINK_SIZE)
                links.add_link(name, target.decode(errors="replace"))
            elif not name.endswith("/") and links.add_file(name):
                yield name, _zip_blocks(archive, entry)
        links.check()


def _zip_blocks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    if entry.header_offset < 0:
        raise _damaged("zip")
    method, trailer = entry.compress_type, struct.pack("<II", entry.CRC, entry.file_size % 2**32)
    if method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        # Taken as stored, these go to our own decompressors, which verify the checksums. `zipfile`
        # inflates at a third of the speed, and would expand bzip2 without bound.
        entry.compress_type, entry.file_size = zipfile.ZIP_STORED, entry.compress_size
        del entry.CRC
    try:
        with archive.open(entry) as member:
            # LZMA expands at once all that is read, so little is.
            size = 4096 if method == zipfile.ZIP_LZMA else CHUNK_SIZE
            blocks: Iterator[bytes] = iter(partial(member.read, size), b"")
            if method == zipfile.ZIP_DEFLATED and entry.compress_size:
                blocks = decompress(Buffer(chain([_GZIP_HEADER], blocks, [trailer])), "gzip")
            elif method == zipfile.ZIP_BZIP2:
                blocks = decompress(Buffer(blocks), "bzip2")
            yield from blocks
    except (*_ZIP_FAULTS, DamagedInput):
        raise _damaged("zip") from None
    except RuntimeError:
        raise DamagedInput(
            "it has a password or an unusual compression method. Unpack the archive first."
        ) from None


def tar_members(source: Buffer) -> Iterator[Member]:
    """Gives a tar's data files in the order in which they are stored."""
    closed, links = False, Links()

    class Header(tarfile.TarInfo):
        """Refuses a missing or damaged header, which `tarfile` takes for the archive's end."""

        @classmethod
        def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
            header = super().frombuf(buf, encoding, errors)
            if header.type in b"xgXLK" and header.size > _MAX_TAR_HEADER:
                raise _damaged("tar")  # An extended header is read whole.
            return header

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            nonlocal closed
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                kind = type(error).__name__
                if kind != "EOFHeaderError" and not (closed and kind == "EmptyHeaderError"):
                    raise _damaged("tar") from None
                closed = True
                raise
            closed = False
            return header

    try:
        with tarfile.open(
            fileobj=cast(Any, source), mode="r|", tarinfo=Header, ignore_zeros=True
        ) as archive:
            for entry in archive:
                if entry.issym() or entry.islnk():
                    links.add_link(entry.name, entry.linkname, is_hard=entry.islnk())
                elif entry.isfile() and links.add_file(entry.name):
                    name = printable(entry.name).removeprefix("./")
                    yield name, _tar_blocks(cast(Any, archive.extractfile(entry)).raw)
    except (tarfile.TarError, ValueError):
        raise _damaged("tar") from None
    links.check()


def _tar_blocks(member: IO[bytes]) -> Iterator[bytes]:
    try:
        while block := member.read(64 * 1024):
            yield block
    except tarfile.TarError:
        raise _damaged("tar") from None
