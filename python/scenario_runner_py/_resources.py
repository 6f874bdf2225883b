"""The descriptions of resources."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _scoria.arrays import packed_bytes
from _scoria.connection import connect

from ._enums import (
    AddressMode,
    BorderColor,
    FilterMode,
    Format,
    ImageLayout,
    MemoryAccess,
    PipelineStage,
    ShaderStage,
    ShaderType,
    Tiling,
)
from ._ids import BufferId, ImageId, TensorId
from ._struct import Struct

__all__ = [
    "BaseBarrierInfo",
    "BufferBarrierInfo",
    "BufferInfo",
    "GraphConstantInfo",
    "ImageBarrierInfo",
    "ImageInfo",
    "MemoryBarrierInfo",
    "RawDataInfo",
    "SamplerSettings",
    "ShaderInfo",
    "SpecializationConstant",
    "SpecializationConstantMap",
    "SubresourceRange",
    "TensorBarrierInfo",
    "TensorInfo",
    "VgfInfo",
]

StrPath = str | os.PathLike[str]


@dataclass
class BufferInfo(Struct):
    """`size` is in bytes, and `memory_offset` is the place in a memory group."""

    debug_name: str = ""
    size: int = 0
    memory_offset: int = 0


@dataclass
class TensorInfo(Struct):
    """An extent of -1 is inferred through the graphs that are dispatched."""

    debug_name: str = ""
    shape: Sequence[int] = ()
    format: Format = Format.Undefined
    sparsity_dimension: int = -1
    descriptor_buffer_capture_replay: bool = False
    tiling: Tiling = Tiling.Linear
    memory_offset: int = 0


@dataclass
class SamplerSettings(Struct):
    """How shaders sample an image."""

    min_filter: FilterMode = FilterMode.Nearest
    mag_filter: FilterMode = FilterMode.Nearest
    mip_filter: FilterMode = FilterMode.Nearest
    address_mode_u: AddressMode = AddressMode.ClampEdge
    address_mode_v: AddressMode = AddressMode.ClampEdge
    address_mode_w: AddressMode = AddressMode.ClampEdge
    border_color: BorderColor = BorderColor.FloatTransparentBlack
    custom_border_color: Sequence[float] = (0.0, 0.0, 0.0, 0.0)


@dataclass
class ImageInfo(Struct):
    """`shape` is ``[1, width, height, 1]``, and 0 `mips` mean one level."""

    debug_name: str = ""
    shape: Sequence[int] = ()
    format: Format = Format.Undefined
    target_format: Format = Format.Undefined
    is_input: bool = False
    sampler_settings: SamplerSettings = field(default_factory=SamplerSettings)
    mips: int = 0
    is_sampled: bool = False
    is_storage: bool = False
    is_color_attachment: bool = False
    tiling: Tiling | None = None
    memory_offset: int = 0


@dataclass
class RawDataInfo(Struct):
    """`src` is a ``.npy`` file of push constants, which is read when the scenario is built."""

    debug_name: str = ""
    src: StrPath = ""


@dataclass
class GraphConstantInfo(Struct):
    """`data` is the packed elements: a list of byte values, bytes, or an array."""

    format: Format = Format.Undefined
    dims: Sequence[int] = ()
    data: Sequence[int] | NDArray[Any] = ()
    debug_name: str = ""

    def _to_wire(self) -> dict[str, Any]:
        data = packed_bytes(self.data) if isinstance(self.data, np.ndarray) else bytes(self.data)
        return {**super()._to_wire(), "data": data}


@dataclass
class SpecializationConstant(Struct):
    """The 32 bits of a constant. The `from_…` methods make one."""

    id: int
    bits: int

    @classmethod
    def from_int32(cls, id: int, value: int) -> "SpecializationConstant":
        return cls._packed(id, "<i", value)

    @classmethod
    def from_uint32(cls, id: int, value: int) -> "SpecializationConstant":
        return cls._packed(id, "<I", value)

    @classmethod
    def from_float32(cls, id: int, value: float) -> "SpecializationConstant":
        return cls._packed(id, "<f", value)

    @classmethod
    def _packed(cls, id: int, layout: str, value: float) -> "SpecializationConstant":
        try:
            return cls(id, int.from_bytes(struct.pack(layout, value), "little"))
        except struct.error as error:
            raise TypeError(f"the specialization constant {id} cannot be {value!r}: {error}") from None


@dataclass
class SpecializationConstantMap(Struct):
    """The constants of the VGF's module that `shader_target` names."""

    specialization_constants: Sequence[SpecializationConstant] = ()
    shader_target: str = ""


@dataclass
class ShaderInfo(Struct):
    """A shader, or a graph in SPIR-V. `src` is its SPIR-V words."""

    debug_name: str = ""
    entry: str = ""
    push_constants_size: int = 0
    specialization_constants: Sequence[SpecializationConstant] = ()
    src: Sequence[int] | None = field(default=None, repr=False)
    shader_type: ShaderType = ShaderType.Unknown
    stage: ShaderStage = ShaderStage.Unknown
    build_options: str = ""
    include_dirs: Sequence[StrPath] = ()

    def load_source(self, path: StrPath) -> None:
        """Reads or compiles a file into `src`, as the other fields say."""
        code = connect().call("scenario.readShader", {**super()._to_wire(), "src": None, "path": path})
        self.src = np.frombuffer(code, "<u4").tolist()

    def _to_wire(self) -> dict[str, Any]:
        if isinstance(self.src, (str, bytes, os.PathLike)):
            raise TypeError("src holds SPIR-V words: call load_source to read a file")
        code = None if self.src is None else packed_bytes(np.array(self.src, "<u4"))
        return {**super()._to_wire(), "src": code}


@dataclass
class VgfInfo(Struct):
    """A model. `src` is the contents of its file."""

    debug_name: str = ""
    src: bytes | bytearray | None = field(default=None, repr=False)
    push_constants_size: int = 0
    specialization_constant_maps: Sequence[SpecializationConstantMap] = ()

    def load_source(self, path: StrPath) -> None:
        """Reads and checks a VGF file, into `src`."""
        self.src = connect().call("scenario.readVgf", {"path": path})


@dataclass
class BaseBarrierInfo(Struct):
    """What every barrier has. Both accesses must be set."""

    debug_name: str = ""
    src_access: MemoryAccess = MemoryAccess.Unknown
    dst_access: MemoryAccess = MemoryAccess.Unknown
    src_stages: Sequence[PipelineStage] = (PipelineStage.All,)
    dst_stages: Sequence[PipelineStage] = (PipelineStage.All,)


@dataclass
class MemoryBarrierInfo(BaseBarrierInfo):
    """A barrier for all memory."""


@dataclass
class BufferBarrierInfo(BaseBarrierInfo):
    """A barrier for `size` bytes of a buffer."""

    buffer: BufferId = BufferId(0)
    offset: int = 0
    size: int = 0


@dataclass
class TensorBarrierInfo(BaseBarrierInfo):
    """A barrier for a tensor."""

    tensor: TensorId = TensorId(0)


@dataclass
class SubresourceRange(Struct):
    """Some of an image's mip levels and layers."""

    base_mip_level: int = 0
    level_count: int = 1
    base_array_layer: int = 0
    layer_count: int = 1


@dataclass
class ImageBarrierInfo(BaseBarrierInfo):
    """A barrier for an image."""

    image: ImageId = ImageId(0)
    old_layout: ImageLayout = ImageLayout.Undefined
    new_layout: ImageLayout = ImageLayout.Undefined
    range: SubresourceRange = field(default_factory=SubresourceRange)
