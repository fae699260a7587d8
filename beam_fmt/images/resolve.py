"""Checks each record's media, and rewrites the references to them."""

import dataclasses
import os
import threading
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from cachetools import LRUCache, cached

from beam_fmt.core.batch import Batch, Origin
from beam_fmt.core.problems import Problem
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.formats import Format, find_target
from beam_fmt.formats.format import flattened
from beam_fmt.images.audit import bucket_scheme, has_media
from beam_fmt.images.faults import FramesDropped, ImageTooLarge
from beam_fmt.images.folders import SearchPathFinder
from beam_fmt.images.limits import MOST_INLINED_ROW_BYTES
from beam_fmt.images.loader import LoadedMedia, Loader
from beam_fmt.images.opening import MediaRequest
from beam_fmt.images.options import ImageSettings
from beam_fmt.images.references import each_reference, encode_data, reference_type, shown
from beam_fmt.images.search_path import absolute
from beam_fmt.model.media import details, with_details
from beam_fmt.model.outline import surveyed, with_each_turn
from beam_fmt.model.record import ASSISTANT, USER, Media, Record, Turn
from beam_fmt.steps.feature import Context
from beam_fmt.storage import is_remote, store_for
from beam_fmt.storage.destination import Destination

_INLINED_AT_ONCE = 8 * 2**20

_Checked = tuple[Record, list[LoadedMedia]]
"""A record, and what each of its references led to."""


class Resolve(Step):
    """Loads each record's media and rewrites the references to them.

    A row with one bad reference is rejected, and none of its files is stored.
    """

    weight = 64

    def __init__(self, options: ImageSettings, context: Context) -> None:
        folder = context.image_folder  # Copies go straight there if no job commits them.
        self.options, self.mode, self.target = options, options.images, context.target.name
        self.inputs, self.writes = context.inputs, context.writes_data
        self.folder = folder and absolute(folder)
        self.prefix = f"{self.folder}/" if folder else _prefix(context)
        self._shown_prefix = folder or self.prefix
        self.embeds_images = self.mode == "inline" and _embeds(context)
        self._inlines = self.mode == "inline" and self.writes
        self.start = os.getcwd()
        self.run = uuid.uuid4().hex

    def __call__(self, batch: Batch) -> Batch:
        return self._rewritten(self._checked(batch)) if has_media(batch) else batch

    def stream(self, batch: Batch) -> Iterator[Batch]:
        """Fetches all of the batch at once, but inlines only a few MB at a time."""
        if self._inlines and has_media(batch):
            yield from map(self._rewritten, _in_parts(self._checked(batch)))
        else:
            yield self(batch)

    # The cache is shared by all the copies of a step that a worker unpickles.
    @cached(LRUCache(8), lambda step, scratch: (step.run, scratch, os.getpid()), threading.Lock())
    def _loading(self, scratch: str) -> tuple[Loader, SearchPathFinder]:
        folder = self.folder or (scratch and f"{scratch}/.images")
        keeps = self.writes and self.options.rewrites_content
        return (
            Loader(self.options, find_target(self.target), folder, keeps=keeps),
            SearchPathFinder(self.options.image_root, self.inputs, self.start),
        )

    def _checked(self, batch: Batch) -> Batch:
        """Loads the batch's media. The items of the batch that is returned are `_Checked`."""
        loader, finder = self._loading(batch.scratch)
        wanted = [list(_wanted(r, batch.origins[at], finder)) for at, r in enumerate(batch.items)]
        results = loader.load_all(dict.fromkeys(each for row in wanted for each in row))

        def check(record: Record) -> _Checked:
            found = []
            for each in wanted[batch.index]:
                if isinstance(result := results[each], Problem):
                    raise type(result)(str(result))
                found.append(result)
                if result.lost_frames:
                    total = result.lost_frames + 1
                    batch.warn(FramesDropped(f"{shown(each.reference)}: it had {total} frames"))
            if self.mode == "inline" and _image_bytes(found) > MOST_INLINED_ROW_BYTES:
                raise ImageTooLarge(
                    f"the row's images are over the {MOST_INLINED_ROW_BYTES:,} bytes that are"
                    " inlined in one row. Use --images copy"
                )
            return record, found

        return batch.map(check)

    def _rewritten(self, batch: Batch) -> Batch:
        used = {each.name: each for _, found in batch.items for each in found if each.content}
        urls = {}
        if self.mode == "inline":
            images = [each for each in used.values() if each.mime]
            contents = store_for(batch.scratch).map(_data_url, images)
            urls = {each.name: url for each, url in zip(images, contents, strict=True)}
        if batch.scratch and self.writes:
            _publish([each for name, each in used.items() if name not in urls], batch.scratch)
        return batch.map(lambda checked: self._record(*checked, urls=urls, tally=batch.tally))

    def _record(
        self, record: Record, found: list[LoadedMedia], *, urls: dict[str, str], tally: Tally
    ) -> Record:
        if not found:
            return record
        remaining = iter(found)

        def resolved(item: Media) -> Media:
            pairs = [(reference, next(remaining)) for reference in each_reference(item)]
            written = [self._reference(*pair, urls) for pair in pairs]
            tally.count("media", item.kind)
            if isinstance(item.reference, list):
                return Media(item.kind, written)
            return Media(item.kind, written[0], pairs[0][1].digest, pairs[0][1].mime)

        def edit(turn: Turn) -> Turn:
            if not turn.media:
                return turn
            # A copy is in another bucket, whose owner the row does not know.
            stale = {"reference", "bucket_owner"} if self.mode == "copy" else {"reference"}
            stated = [{k: v for k, v in each.items() if k not in stale} for each in details(turn)]
            return with_details(turn, list(map(resolved, turn.media)), stated)

        if self.mode == "inline" and self.target == "easydistill":
            record = _with_first_references(record)
        return with_each_turn(record, edit)

    def _reference(self, given: str, found: LoadedMedia, urls: dict[str, str]) -> str:
        if self.mode == "check":
            return given
        if self.mode == "inline" and found.mime:
            # `validate` needs only the kind and the type.
            return urls.get(found.name) or encode_data(found.mime, b"")
        if self.options.rewrites_content and found.digest:
            return self.prefix + found.name
        return found.path or given

    def notes(self, tally: Tally) -> Iterable[str]:
        if self._inlines and tally.counts.get("media", {}).keys() - {"image"}:
            yield f"Videos and sounds are not inlined. They were copied to {self._shown_prefix}."


def _wanted(record: Record, origin: Origin, finder: SearchPathFinder) -> Iterator[MediaRequest]:
    for item in record.media:
        for reference in each_reference(item):
            is_path = reference_type(reference) in ("path", "file", "gs", "s3")
            yield MediaRequest(
                item.kind, reference, finder.search_path(origin) if is_path else None
            )


def _prefix(context: Context) -> str:
    """Gives what a row writes before the name of a copied file."""
    scheme = bucket_scheme(context.target)
    if not (context.writes_data and context.output):
        return f"{scheme}://out/images/" if scheme else "images/"
    out = Destination.of(context.output)
    if scheme and is_remote(out.folder):
        return f"{out.folder}/images/"
    return f"{os.path.basename(out.folder)}/images/" if out.file else "images/"


def _embeds(context: Context) -> bool:
    named = Destination.of(context.output).named_container[0] if context.output else None
    container = named or context.values.get("container") or context.target.containers[0]
    return container == "parquet" and _lists_images(context.target)


def _lists_images(target: Format) -> bool:
    """Tells whether the target's rows have a plain `images` column."""
    assert target.write
    turns = [Turn(USER, "<image>", media=(Media("image", "a"),)), Turn(ASSISTANT, "b")]
    return bool(target.write(surveyed(Record(turns))).get("images") == ["a"])


def _image_bytes(found: list[LoadedMedia]) -> int:
    return sum(each.size for each in found if each.mime)


def _in_parts(batch: Batch) -> Iterator[Batch]:
    """Splits a batch by size. Each part takes its own drops, so side outputs stay in order."""
    drops, start, size = batch.drops, 0, 0
    for end, (_, found) in enumerate(batch.items[:-1], 1):
        size += _image_bytes(found)
        if size >= _INLINED_AT_ONCE:
            before = [drop for drop in drops if drop.position < batch.positions[end]]
            drops = [drop for drop in drops if drop.position >= batch.positions[end]]
            yield dataclasses.replace(batch.take(list(range(start, end))), drops=before)
            start, size = end, 0
    yield dataclasses.replace(batch.take(list(range(start, len(batch.items)))), drops=drops)


def _data_url(found: LoadedMedia) -> str:
    content = found.content
    data = store_for(content).read(content) if isinstance(content, str) else content
    return encode_data(str(found.mime), data)


def _publish(files: list[LoadedMedia], scratch: str) -> None:
    store = store_for(scratch)

    def publish(found: LoadedMedia) -> None:
        if not store.stat(path := f"{scratch}/images/{found.name}"):
            store.copy(str(found.content), path)

    store.map(publish, files)


def _with_first_references(record: Record) -> Record:
    """Keeps the original references for `metadata.images`, unless they are all data URLs."""
    references = [str(item.reference) for item in record.media]
    if all(reference_type(reference) in ("data", "base64") for reference in references):
        return record
    columns: dict[str, Any] = flattened(record.columns)
    first = columns.get("images") or references
    return msgspec.structs.replace(record, columns={**columns, "images": first})
