"""The ids that a builder returns. Each counts the resources of one kind."""

from dataclasses import dataclass
from typing import ClassVar

__all__ = [
    "BufferBarrierId",
    "BufferId",
    "GraphConstantResourceId",
    "ImageBarrierId",
    "ImageId",
    "MemoryBarrierId",
    "MemoryGroupId",
    "RawDataId",
    "ShaderId",
    "TensorBarrierId",
    "TensorId",
    "VgfId",
]


@dataclass(frozen=True, repr=False)
class _Id:
    _kind: ClassVar[str]
    value: int

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.value})"

    def _to_wire(self) -> object:
        return {"kind": self._kind, "value": self.value}


class BufferId(_Id):
    _kind = "buffer"


class ImageId(_Id):
    _kind = "image"


class TensorId(_Id):
    _kind = "tensor"


class ShaderId(_Id):
    _kind = "shader"


class RawDataId(_Id):
    _kind = "raw_data"


class VgfId(_Id):
    _kind = "graph"


class GraphConstantResourceId(_Id):
    _kind = "graph_constant"


class MemoryGroupId(_Id):
    _kind = "memory_group"


class ImageBarrierId(_Id):
    _kind = "image_barrier"


class BufferBarrierId(_Id):
    _kind = "buffer_barrier"


class TensorBarrierId(_Id):
    _kind = "tensor_barrier"


class MemoryBarrierId(_Id):
    _kind = "memory_barrier"


MemoryResourceId = BufferId | ImageId | TensorId
