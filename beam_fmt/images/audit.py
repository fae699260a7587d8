"""Checks that the target's consumer will be able to open media references as they are written."""

import os
from collections.abc import Iterable
from operator import attrgetter

from beam_fmt.core.batch import Batch
from beam_fmt.core.step import Step
from beam_fmt.core.tally import Tally
from beam_fmt.core.wording import many
from beam_fmt.formats import Format, find_target
from beam_fmt.formats.format import MEDIA
from beam_fmt.formats.write.columns import stated_type
from beam_fmt.images.faults import NoBucketOwner, UnusableReference
from beam_fmt.images.references import ReferenceType, each_reference, reference_type, shown
from beam_fmt.model import media
from beam_fmt.model.outline import with_each_turn
from beam_fmt.model.record import Media, Record, Turn
from beam_fmt.steps.feature import Context
from beam_fmt.storage import is_remote
from beam_fmt.storage.destination import Destination

_NAMES: dict[ReferenceType, str] = {
    "path": "local paths",
    "file": "file:// URLs",
    "url": "web URLs",
    "data": "data URLs",
    "base64": "bare base64",
    "gs": "gs:// paths",
    "s3": "s3:// paths",
    "other": "URLs of this scheme",
}


def has_media(batch: Batch) -> bool:
    """Tells whether any record of the batch has an image, a video or a sound."""
    outlines = set(map(attrgetter("outline"), batch.items))
    return not all(outline.traits.isdisjoint(MEDIA) for outline in outlines)


class Audit(Step):
    """Checks, without opening them, that the target can use a row's references.

    `validate` rejects a row whose type of reference will not do, and `convert` only warns.
    """

    fast_path = True

    def __init__(
        self, mode: str, context: Context, *, embeds: bool = False, owner: str | None = None
    ) -> None:
        self.target, self.embeds, self.owner = context.target.name, embeds, owner
        self.rejects = not context.writes_data
        self.start: str | None = None
        """The folder from which relative paths should resolve, if they may not."""
        if mode in ("keep", "check") and context.writes_data and context.output:
            out = Destination.of(context.output)
            self.start = os.path.dirname(out.file) or "." if out.file else out.folder

    def __call__(self, batch: Batch) -> Batch:
        if not has_media(batch):
            return batch
        target = find_target(self.target)

        def audit(record: Record) -> Record:
            references = [(item, each) for item in _typed(record) for each in each_reference(item)]
            for item, reference in references:
                if objection := self._objection(item, reference, target):
                    problem = UnusableReference(f"{shown(reference)}: {objection}")
                    if self.rejects or reference_type(reference) in target.references:
                        raise problem
                    batch.warn(problem)
                    batch.tally.count("unusable-references", objection)
                    return record
            if any(self._is_astray(reference) for _, reference in references):
                batch.tally.count("relative-paths", "rows")
            has_owners = references and target.needs_bucket_owner
            return with_each_turn(record, self._with_owners) if has_owners else record

        return batch.map(audit)

    def _with_owners(self, turn: Turn) -> Turn:
        stated = [{"bucket_owner": self.owner} | each for each in media.details(turn)]
        for item, each in zip(turn.media, stated, strict=True):
            if not each["bucket_owner"]:
                raise NoBucketOwner(
                    f"{shown(str(item.reference))}: {self.target} needs the `bucketOwner` of each"
                    " file; give it with --bucket-owner"
                )
        return media.with_details(turn, list(turn.media), stated)

    def _objection(self, item: Media, reference: str, target: Format) -> str | None:
        kind = reference_type(reference)
        if kind == "data" and self.embeds and item.kind == "image":
            return None
        if fault := _fault(item, reference, kind, target):
            return f"{target.name} {fault}. {_remedy(item, kind, target)}"
        return None

    def _is_astray(self, reference: str) -> bool:
        if self.start is None or os.path.isabs(reference) or reference_type(reference) != "path":
            return False
        return is_remote(self.start) or not os.path.exists(os.path.join(self.start, reference))

    def notes(self, tally: Tally) -> Iterable[str]:
        for objection, rows in sorted(tally.counts.get("unusable-references", {}).items()):
            yield f"In {many(rows)}: {objection}."
        if rows := tally.counts.get("relative-paths", {}).get("rows", 0):
            yield (
                f"The relative media paths of {many(rows)} do not resolve from {self.start}."
                " Use --images absolute, or --images copy for an output that can be moved."
            )


def _typed(record: Record) -> list[Media]:
    """Gives the record's media, each with the MIME type that a service would be told."""
    return [
        Media(item.kind, item.reference, mime=stated_type(item, stated))
        for turn in record.all_turns
        for item, stated in zip(turn.media, media.details(turn), strict=True)
    ]


def _is_other_type(item: Media, target: Format) -> bool:
    return item.kind != "image" and bool(target.media_types and item.mime not in target.media_types)


def _fault(item: Media, reference: str, kind: ReferenceType, target: Format) -> str | None:
    if target.references == Format.references:
        return None
    if kind not in target.references:
        return f"cannot open {_NAMES[kind]}"
    if target.path_rule and not target.path_rule[0].fullmatch(reference):
        return f"takes only {target.path_rule[1]} in a path"
    if _is_other_type(item, target):
        known = (target.media_types or {}).items()
        *others, last = dict.fromkeys(name for mime, name in known if mime.startswith(item.kind))
        return f"takes only {', '.join(others)} and {last} {item.kind}s"
    if item.kind != "image":
        return None
    # The row states the type in a data URL, and for services that take none.
    is_stated = kind == "data" or "data" not in target.references
    types = target.image_types
    if types and is_stated and str(item.mime).upper().removeprefix("IMAGE/") not in types:
        return f"takes only {', '.join(sorted(types))} images"
    most = target.max_image_bytes
    if most and kind == "data" and len(reference.partition(",")[2].rstrip("=")) * 3 // 4 > most:
        return f"takes images of up to {most:,} bytes, which --max-image-side can bring about"
    return None


def _remedy(item: Media, kind: ReferenceType, target: Format) -> str:
    if kind == "other":
        return "Correct the reference"
    if "path" in target.references:
        return f"Use --images {'absolute' if kind == 'file' else 'copy'}"
    if "data" in target.references:
        return "Use --images inline"
    if _is_other_type(item, target):
        return f"Convert the {item.kind}"
    return f"Use --images copy, with an OUT under {bucket_scheme(target)}://"


def bucket_scheme(target: Format) -> str | None:
    """Gives `gs` or `s3` if the target is a service that reads its files from a bucket."""
    schemes = (scheme for scheme in ("gs", "s3") if scheme in target.references)
    return None if "path" in target.references else next(schemes, None)
