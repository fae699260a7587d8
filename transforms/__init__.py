"""beam-fmt's steps as Beam transforms, to be mixed with your own."""

from transforms.deduplicate import Deduplicate, Duplicate
from transforms.images import ResolveImages
from transforms.items import Item
from transforms.reading import ReadRows
from transforms.steps import Convert, Edit, Parse, RunSteps, Validate
from transforms.writing import WriteShards

__all__ = [
    "Convert",
    "Deduplicate",
    "Duplicate",
    "Edit",
    "Item",
    "Parse",
    "ReadRows",
    "ResolveImages",
    "RunSteps",
    "Validate",
    "WriteShards",
]
