"""The decoders. They read their buffer in place and return views of it. An index out of range raises `IndexError`."""

import ctypes
import logging
import struct
from ctypes import byref, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from ._library import Memory, call, checked, u32
from ._types import FormatVersion, ModuleType, ResourceCategory

if TYPE_CHECKING:
    from typing_extensions import Buffer

__all__ = [
    "BindingSlotArrayHandle_s",
    "ConstantDecoder",
    "ConstantDecoderSize",
    "CreateConstantDecoder",
    "CreateHeaderDecoder",
    "CreateModelResourceTableDecoder",
    "CreateModelSequenceTableDecoder",
    "CreateModuleTableDecoder",
    "GraphConstantBinding",
    "HeaderDecoder",
    "HeaderDecoderSize",
    "HeaderSize",
    "ModelResourceTableDecoder",
    "ModelResourceTableDecoderSize",
    "ModelSequenceTableDecoder",
    "ModelSequenceTableDecoderSize",
    "ModuleTableDecoder",
    "ModuleTableDecoderSize",
    "NameArrayHandle_s",
    "PushConstantRangeHandle_s",
    "SamplerConfigHandle_s",
]


@dataclass(frozen=True)
class _Handle:
    address: int


class BindingSlotArrayHandle_s(_Handle): ...


class NameArrayHandle_s(_Handle): ...


class PushConstantRangeHandle_s(_Handle): ...


class SamplerConfigHandle_s(_Handle): ...


@dataclass(frozen=True)
class GraphConstantBinding:
    """Says which constant supplies the graph's constant of this id."""

    graphConstantId: int = 0
    constantIndex: int = 0


class _Span(ctypes.Structure):
    _fields_ = [("address", c_size_t), ("count", c_size_t)]


_H = TypeVar("_H", bound=_Handle)
_Argument = int | _Handle | None


def _to_c(argument: _Argument) -> object:
    if argument is None:
        return None
    return c_void_p(argument.address) if isinstance(argument, _Handle) else u32(argument)


class _Decoder:
    """Calls the C functions `mlsdk_decoder_NAME` on one section. Construction raises `ValueError` on damage."""

    _KIND: ClassVar[str]

    def __init__(self, data: "Buffer", *sizes: int) -> None:
        self._memory = Memory(data)
        if sizes[0] > len(self._memory.bytes):
            raise ValueError(f"the buffer has {len(self._memory.bytes)} bytes, not the {sizes[0]} to be decoded")
        self._state = ctypes.create_string_buffer(self._state_size())
        c_sizes = [checked(size, c_uint64) for size in sizes]
        call(f"mlsdk_decoder_create_{self._KIND}_decoder", c_void_p, self._memory.address, *c_sizes, self._state)

    @classmethod
    def _state_size(cls) -> int:
        return int(call(f"mlsdk_decoder_{cls._KIND}_decoder_mem_reqs", c_size_t))

    def _call(self, name: str, result: Any, *arguments: _Argument, out: Any = None) -> Any:
        c_arguments = [*map(_to_c, arguments), *([] if out is None else [byref(out)])]
        return call(f"mlsdk_decoder_{name}", result, self._state, *c_arguments, error=IndexError)

    def _number(self, name: str, *arguments: _Argument, c_type: Any = c_uint32) -> int:
        return int(self._call(name, c_type, *arguments))

    def _count(self, name: str, *arguments: _Argument) -> int:
        return self._number(name, *arguments, c_type=c_size_t)

    def _flag(self, name: str, *arguments: _Argument) -> bool:
        return bool(self._call(name, c_bool, *arguments))

    def _text(self, name: str, *arguments: _Argument) -> str:
        return (self._call(name, c_char_p, *arguments) or b"").decode(errors="replace")

    def _handle(self, kind: type[_H], name: str, *arguments: _Argument) -> _H | None:
        address = self._call(name, c_void_p, *arguments)
        return kind(address) if address else None

    def _fill(self, out: Any, name: str, *arguments: _Argument) -> Any:
        self._call(name, None, *arguments, out=out)
        return out

    def _optional(self, out: Any, name: str, index: int) -> int | None:
        return int(out.value) if self._call(name, c_bool, index, out=out) else None

    def _view(self, element: Literal["B", "I", "q"], name: str, index: int) -> memoryview | None:
        span = self._fill(_Span(), name, index)
        return self._memory.view(span.address, span.count * struct.calcsize(element), element) if span.count else None


class HeaderDecoder(_Decoder):
    """The version, and where the sections are."""

    _KIND = "header"

    def IsValid(self) -> bool:
        return self._flag("is_header_valid")

    def CheckVersion(self) -> bool:
        return self._flag("is_header_compatible")

    def IsLatestVersion(self) -> bool:
        return self._flag("is_latest_version")

    def GetVersion(self) -> FormatVersion:
        return FormatVersion(*self._fill((c_uint8 * 3)(), "get_header_version"))

    def GetMajor(self) -> int:
        return self.GetVersion().major

    def GetMinor(self) -> int:
        return self.GetVersion().minor

    def GetPatch(self) -> int:
        return self.GetVersion().patch

    def GetEncoderVulkanHeadersVersion(self) -> int:
        return int(self._fill(c_uint16(), "get_encoder_vk_header_version").value)

    def _section(self, index: int) -> list[int]:
        return list(self._fill((c_uint64 * 2)(), "get_header_section_info", index))

    def GetModuleTableOffset(self) -> int:
        return self._section(0)[0]

    def GetModuleTableSize(self) -> int:
        return self._section(0)[1]

    def GetModelSequenceTableOffset(self) -> int:
        return self._section(1)[0]

    def GetModelSequenceTableSize(self) -> int:
        return self._section(1)[1]

    def GetModelResourceTableOffset(self) -> int:
        return self._section(2)[0]

    def GetModelResourceTableSize(self) -> int:
        return self._section(2)[1]

    def GetConstantsOffset(self) -> int:
        return self._section(3)[0]

    def GetConstantsSize(self) -> int:
        return self._section(3)[1]


class ModuleTableDecoder(_Decoder):
    """The modules. One that is in a language but has no code is a placeholder."""

    _KIND = "module_table"

    def size(self) -> int:
        return self._count("get_module_table_num_entries")

    def getModuleType(self, idx: int) -> ModuleType:
        return ModuleType(self._number("get_module_type", idx))

    def getModuleName(self, idx: int) -> str:
        return self._text("get_module_name", idx)

    def getModuleEntryPoint(self, idx: int) -> str:
        return self._text("get_module_entry_point", idx)

    def isSPIRV(self, idx: int) -> bool:
        return self._flag("module_is_spirv", idx)

    def isGLSL(self, idx: int) -> bool:
        return self._flag("module_is_glsl", idx)

    def isHLSL(self, idx: int) -> bool:
        return self._flag("module_is_hlsl", idx)

    def hasSPIRVCode(self, idx: int) -> bool:
        return self._flag("module_has_spirv_code", idx)

    def hasGLSLCode(self, idx: int) -> bool:
        return self._flag("module_has_glsl_code", idx)

    def hasHLSLCode(self, idx: int) -> bool:
        return self._flag("module_has_hlsl_code", idx)

    def getSPIRVModuleCode(self, idx: int) -> memoryview | None:
        return self._view("I", "get_spirv_module_code", idx)

    def getGLSLModuleCode(self, idx: int) -> str:
        return self._text("get_module_glsl_code", idx)

    def getHLSLModuleCode(self, idx: int) -> str:
        return self._text("get_module_hlsl_code", idx)

    # Older names.
    hasSPIRV = isSPIRV
    getModuleCode = getSPIRVModuleCode


_Slots = BindingSlotArrayHandle_s | None
_Names = NameArrayHandle_s | None
_Ranges = PushConstantRangeHandle_s | None


class ModelSequenceTableDecoder(_Decoder):
    """The segments in the order that they run, and the model's inputs and outputs. A handle of None is an empty list."""

    _KIND = "model_sequence"

    def modelSequenceTableSize(self) -> int:
        return self._count("get_model_sequence_table_size")

    def getSegmentType(self, segmentIdx: int) -> ModuleType:
        return ModuleType(self._number("model_sequence_get_segment_type", segmentIdx))

    def getSegmentName(self, segmentIdx: int) -> str:
        return self._text("model_sequence_get_segment_name", segmentIdx)

    def getSegmentModuleIndex(self, segmentIdx: int) -> int:
        return self._number("model_sequence_get_segment_module_index", segmentIdx)

    def getSegmentDispatchShape(self, segmentIdx: int) -> memoryview:
        shape = self._fill((c_uint32 * 3)(), "model_sequence_get_segment_dispatch_shape", segmentIdx)
        return memoryview(bytes(shape)).cast("I")

    def getSegmentDescriptorSetInfosSize(self, segmentIdx: int) -> int:
        return self._count("model_sequence_get_segment_descriptorset_info_size", segmentIdx)

    def getSegmentDescriptorSetIndex(self, segmentIdx: int, descIdx: int) -> int:
        return self._number("model_sequence_get_segment_descriptorset_index", segmentIdx, descIdx)

    def getDescriptorBindingSlotsHandle(self, segmentIdx: int, descIdx: int) -> _Slots:
        return self._handle(
            BindingSlotArrayHandle_s, "model_sequence_get_segment_descriptor_binding_slot", segmentIdx, descIdx
        )

    def getSegmentInputBindingSlotsHandle(self, segmentIdx: int) -> _Slots:
        return self._handle(BindingSlotArrayHandle_s, "model_sequence_get_segment_input_binding_slot", segmentIdx)

    def getSegmentOutputBindingSlotsHandle(self, segmentIdx: int) -> _Slots:
        return self._handle(BindingSlotArrayHandle_s, "model_sequence_get_segment_output_binding_slot", segmentIdx)

    def getModelSequenceInputBindingSlotsHandle(self) -> _Slots:
        return self._handle(BindingSlotArrayHandle_s, "model_sequence_get_input_binding_slot")

    def getModelSequenceOutputBindingSlotsHandle(self) -> _Slots:
        return self._handle(BindingSlotArrayHandle_s, "model_sequence_get_output_binding_slot")

    def getBindingsSize(self, handle: _Slots) -> int:
        return self._count("binding_slot_size", handle)

    def getBindingSlotBinding(self, handle: _Slots, slotIdx: int) -> int:
        return self._number("binding_slot_binding_id", handle, slotIdx)

    def getBindingSlotMrtIndex(self, handle: _Slots, slotIdx: int) -> int:
        return self._number("binding_slot_mrt_index", handle, slotIdx)

    def getModelSequenceInputNamesHandle(self) -> _Names:
        return self._handle(NameArrayHandle_s, "model_sequence_get_input_names")

    def getModelSequenceOutputNamesHandle(self) -> _Names:
        return self._handle(NameArrayHandle_s, "model_sequence_get_output_names")

    def getNamesSize(self, handle: _Names) -> int:
        return self._count("model_sequence_get_names_size", handle)

    def getName(self, handle: _Names, nameIdx: int) -> str:
        return self._text("model_sequence_get_name", handle, nameIdx)

    def getSegmentPushConstRange(self, segmentIdx: int) -> _Ranges:
        return self._handle(PushConstantRangeHandle_s, "model_sequence_get_segment_push_constant_range", segmentIdx)

    def getPushConstRangesSize(self, handle: _Ranges) -> int:
        return self._count("get_push_constant_ranges_size", handle)

    def getPushConstRangeStageFlags(self, handle: _Ranges, rangeIdx: int) -> int:
        return self._number("get_push_constant_range_stage_flags", handle, rangeIdx)

    def getPushConstRangeOffset(self, handle: _Ranges, rangeIdx: int) -> int:
        return self._number("get_push_constant_range_offset", handle, rangeIdx)

    def getPushConstRangeSize(self, handle: _Ranges, rangeIdx: int) -> int:
        return self._number("get_push_constant_range_size", handle, rangeIdx)

    def getSegmentConstantIndexes(self, segmentIdx: int) -> memoryview | None:
        return self._view("I", "model_sequence_get_segment_constant_indexes", segmentIdx)

    def getSegmentConstantBindings(self, segmentIdx: int) -> list[GraphConstantBinding]:
        bindings = self._handle(_Handle, "model_sequence_get_segment_constant_bindings", segmentIdx)
        return [
            GraphConstantBinding(*self._fill((c_uint32 * 2)(), "graph_constant_binding_get", bindings, index))
            for index in range(self._count("graph_constant_binding_size", bindings))
        ]


class ModelResourceTableDecoder(_Decoder):
    """The tensors, buffers and images. A dynamic extent is -2**63, and a packed tensor has no strides."""

    _KIND = "model_resource_table"

    def size(self) -> int:
        return self._count("get_model_resource_table_num_entries")

    def getCategory(self, id: int) -> ResourceCategory:
        return ResourceCategory(self._number("model_resource_table_get_category", id))

    def getVkFormat(self, id: int) -> int:
        return self._number("get_vk_format", id, c_type=c_int32)

    def getDescriptorType(self, id: int) -> int | None:
        return self._optional(c_int32(), "get_vk_descriptor_type", id)

    def getAliasGroupId(self, id: int) -> int | None:
        return self._optional(c_uint32(), "model_resource_table_get_alias_group_id", id)

    def getTensorShape(self, id: int) -> memoryview | None:
        return self._view("q", "model_resource_table_get_tensor_shape", id)

    def getTensorStride(self, id: int) -> memoryview | None:
        return self._view("q", "model_resource_table_get_tensor_strides", id)

    def getSamplerConfigHandle(self, id: int) -> SamplerConfigHandle_s | None:
        return self._handle(SamplerConfigHandle_s, "model_resource_table_get_sampler_config_handle", id)

    def _sampler(self, field: str, handle: SamplerConfigHandle_s) -> int:
        if not isinstance(handle, SamplerConfigHandle_s):
            raise TypeError(f"expected a sampler's handle, not {handle!r}")
        return self._number(f"model_resource_table_sampler_config_get_{field}", handle)

    def getSamplerConfigMinFilter(self, handle: SamplerConfigHandle_s) -> int:
        return self._sampler("min_filter", handle)

    def getSamplerConfigMagFilter(self, handle: SamplerConfigHandle_s) -> int:
        return self._sampler("mag_filter", handle)

    def getSamplerConfigAddressModeU(self, handle: SamplerConfigHandle_s) -> int:
        return self._sampler("address_mode_u", handle)

    def getSamplerConfigAddressModeV(self, handle: SamplerConfigHandle_s) -> int:
        return self._sampler("address_mode_v", handle)

    def getSamplerConfigBorderColor(self, handle: SamplerConfigHandle_s) -> int:
        return self._sampler("border_color", handle)


class ConstantDecoder(_Decoder):
    """The constants. A dense one has the sparsity dimension -1."""

    _KIND = "constant_table"

    def size(self) -> int:
        return self._count("get_constant_table_num_entries")

    def getConstant(self, idx: int) -> memoryview | None:
        return self._view("B", "constant_table_get_data", idx)

    def getConstantMrtIndex(self, idx: int) -> int:
        return self._number("constant_table_get_mrt_index", idx)

    def isSparseConstant(self, idx: int) -> bool:
        return self._flag("constant_table_is_sparse", idx)

    def getConstantSparsityDimension(self, idx: int) -> int:
        return self._number("constant_table_get_sparsity_dimension", idx, c_type=c_int64)


_D = TypeVar("_D", bound=_Decoder)


def _create(kind: type[_D], data: "Buffer", *sizes: int) -> _D | None:
    """Damage gives None, as in Arm's API, and the reason goes to the log."""
    try:
        return kind(data, *sizes)
    except ValueError as error:
        logging.getLogger("vgfpy").error("%s", error)
        return None


def CreateHeaderDecoder(data: "Buffer", headerSize: int, fileSize: int) -> HeaderDecoder | None:
    return _create(HeaderDecoder, data, headerSize, fileSize)


def CreateModuleTableDecoder(data: "Buffer", size: int) -> ModuleTableDecoder | None:
    return _create(ModuleTableDecoder, data, size)


def CreateModelSequenceTableDecoder(data: "Buffer", size: int) -> ModelSequenceTableDecoder | None:
    return _create(ModelSequenceTableDecoder, data, size)


def CreateModelResourceTableDecoder(data: "Buffer", size: int) -> ModelResourceTableDecoder | None:
    return _create(ModelResourceTableDecoder, data, size)


def CreateConstantDecoder(data: "Buffer", size: int) -> ConstantDecoder | None:
    return _create(ConstantDecoder, data, size)


def HeaderSize() -> int:
    return int(call("mlsdk_decoder_header_size", c_size_t))


def HeaderDecoderSize() -> int:
    return HeaderDecoder._state_size()


def ModuleTableDecoderSize() -> int:
    return ModuleTableDecoder._state_size()


def ModelSequenceTableDecoderSize() -> int:
    return ModelSequenceTableDecoder._state_size()


def ModelResourceTableDecoderSize() -> int:
    return ModelResourceTableDecoder._state_size()


def ConstantDecoderSize() -> int:
    return ConstantDecoder._state_size()
