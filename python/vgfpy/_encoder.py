"""The encoder. A wrong call raises, and an encoder on which the library has refused a call cannot be written."""

import ctypes
import weakref
from collections.abc import Iterable, Sequence
from ctypes import c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint16, c_uint32, c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from ._library import Memory, call, checked, text, u32
from ._types import ModuleType, ShaderType

if TYPE_CHECKING:
    from typing_extensions import Buffer

__all__ = [
    "BindingSlotRef",
    "ConstantRef",
    "CreateEncoder",
    "DescriptorSetInfoRef",
    "Encoder",
    "GraphConstantBindingRef",
    "ModuleRef",
    "PushConstRangeRef",
    "ResourceRef",
    "SegmentInfoRef",
]


@dataclass(frozen=True)
class _Ref:
    reference: int


class ModuleRef(_Ref): ...


class ResourceRef(_Ref): ...


class ConstantRef(_Ref): ...


class BindingSlotRef(_Ref): ...


class DescriptorSetInfoRef(_Ref): ...


class PushConstRangeRef(_Ref): ...


class SegmentInfoRef(_Ref): ...


@dataclass(frozen=True)
class GraphConstantBindingRef:
    """Says which constant supplies the graph's constant of this id."""

    graphConstantId: int
    constant: ConstantRef


class _Output(Protocol):
    def write(self, data: bytes, /) -> int | None: ...


_WriteCallback = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_size_t)
_WRITE_BYTES = 1 << 24
_UNSPECIFIED_SET = 0xFFFFFFFF

_R = TypeVar("_R", bound=_Ref)


def _reference(ref: _Ref, kind: type[_Ref]) -> c_uint32:
    if not isinstance(ref, kind):
        raise TypeError(f"expected a {kind.__name__}, not {ref!r}")
    return u32(ref.reference)


def _array(c_type: Any, elements: Sequence[object]) -> tuple[object, c_size_t]:
    """The address and the count, which is how the C API takes a list."""
    return (c_type * len(elements))(*elements), c_size_t(len(elements))


def _numbers(c_type: Any, values: Iterable[int]) -> tuple[object, c_size_t]:
    return _array(c_type, [checked(value, c_type) for value in values])


def _references(refs: Iterable[_Ref], kind: type[_Ref]) -> tuple[object, c_size_t]:
    return _array(c_uint32, [_reference(ref, kind) for ref in refs])


def _names(names: Sequence[str]) -> tuple[object, c_size_t]:
    if isinstance(names, str):
        raise TypeError("expected a list of names, not one str")
    return _array(c_char_p, [text(name) for name in names])


def _binding(entry: ConstantRef | GraphConstantBindingRef) -> tuple[c_uint32, c_uint32]:
    if isinstance(entry, GraphConstantBindingRef):
        return u32(entry.graphConstantId), _reference(entry.constant, ConstantRef)
    index = _reference(entry, ConstantRef)
    return index, index


def _write_all(output: _Output, address: int, size: int) -> None:
    end = address + size
    while address < end:
        piece = ctypes.string_at(address, min(end - address, _WRITE_BYTES))
        written = output.write(piece)
        # An unbuffered stream may take only a part.
        address += len(piece) if written is None else written


class Encoder:
    """Add entries, call `Finish`, then `WriteTo`. Each adder copies what it is given."""

    def __init__(self, vkHeaderVersion: int) -> None:
        self._encoder = c_void_p(call("mlsdk_encoder_create", c_void_p, checked(vkHeaderVersion, c_uint16)))
        weakref.finalize(self, call, "mlsdk_encoder_destroy", None, self._encoder).atexit = False

    def _edit(self, name: str, *arguments: object) -> None:
        call(f"mlsdk_encoder_{name}", None, self._encoder, *arguments)

    def _add(self, kind: type[_R], name: str, *arguments: object) -> _R:
        return kind(call(f"mlsdk_encoder_add_{name}", c_uint32, self._encoder, *arguments))

    @overload
    def AddModule(self, type: ModuleType, name: str, entryPoint: str, code: Iterable[int] = ()) -> ModuleRef: ...

    @overload
    def AddModule(
        self, type: ModuleType, name: str, entryPoint: str, shaderType: ShaderType, code: str = ""
    ) -> ModuleRef: ...

    def AddModule(self, type: ModuleType, name: str, entryPoint: str, *rest: Any, **named: Any) -> ModuleRef:
        """Adds SPIR-V words, or source in a `ShaderType`. Without code, the module is a placeholder."""
        head = u32(type), text(name), text(entryPoint)

        def add_spirv(code: Iterable[int] = ()) -> ModuleRef:
            if isinstance(code, (bytes, bytearray)):
                raise TypeError('SPIR-V is a list of words: pass memoryview(code).cast("I")')
            return self._add(ModuleRef, "spirv_module", *head, *_numbers(c_uint32, code))

        def add_source(shaderType: ShaderType, code: str = "") -> ModuleRef:
            return self._add(ModuleRef, "source_module", *head, u32(shaderType), text(code))

        is_source = "shaderType" in named or (bool(rest) and isinstance(rest[0], ShaderType))
        return add_source(*rest, **named) if is_source else add_spirv(*rest, **named)

    def AddPlaceholderModule(self, type: ModuleType, name: str, entryPoint: str) -> ModuleRef:
        return self.AddModule(type, name, entryPoint)

    def _add_resource(
        self,
        category: str,
        enums: Sequence[int],
        shape: Iterable[int],
        strides: Iterable[int],
        group: int | None = None,
    ) -> ResourceRef:
        c_enums = [checked(value, c_int32) for value in enums]
        resource = self._add(
            ResourceRef, f"{category}_resource", *c_enums, *_numbers(c_int64, shape), *_numbers(c_int64, strides)
        )
        if group is not None:
            self.SetAliasGroup(resource, group)
        return resource

    def AddInputResource(
        self,
        vkDescriptorType: int,
        vkFormat: int,
        shape: Iterable[int],
        strides: Iterable[int],
        aliasGroupId: int | None = None,
    ) -> ResourceRef:
        return self._add_resource("input", (vkDescriptorType, vkFormat), shape, strides, aliasGroupId)

    def AddOutputResource(
        self,
        vkDescriptorType: int,
        vkFormat: int,
        shape: Iterable[int],
        strides: Iterable[int],
        aliasGroupId: int | None = None,
    ) -> ResourceRef:
        return self._add_resource("output", (vkDescriptorType, vkFormat), shape, strides, aliasGroupId)

    def AddIntermediateResource(
        self,
        vkDescriptorType: int,
        vkFormat: int,
        shape: Iterable[int],
        strides: Iterable[int],
        aliasGroupId: int | None = None,
    ) -> ResourceRef:
        return self._add_resource("intermediate", (vkDescriptorType, vkFormat), shape, strides, aliasGroupId)

    def AddConstantResource(self, vkFormat: int, shape: Iterable[int], strides: Iterable[int]) -> ResourceRef:
        return self._add_resource("constant", (vkFormat,), shape, strides)

    def SetAliasGroup(self, resource: ResourceRef, aliasGroupId: int) -> None:
        self._edit("set_alias_group", _reference(resource, ResourceRef), u32(aliasGroupId))

    def AddSamplerConfig(
        self,
        resource: ResourceRef,
        samplerMinFilter: int,
        samplerMagFilter: int,
        samplerAddressModeU: int,
        samplerAddressModeV: int,
        samplerBorderColor: int,
    ) -> None:
        values = samplerMinFilter, samplerMagFilter, samplerAddressModeU, samplerAddressModeV, samplerBorderColor
        self._edit("add_sampler_config", _reference(resource, ResourceRef), *map(u32, values))

    def AddConstant(self, resourceRef: ResourceRef, buffer: "Buffer", sparsityDimension: int = -1) -> ConstantRef:
        """Adds a buffer's elements in row-major order, whatever its strides."""
        data = Memory(buffer)
        resource, axis = _reference(resourceRef, ResourceRef), checked(sparsityDimension, c_int64)
        return self._add(ConstantRef, "constant", resource, data.address, c_size_t(len(data.bytes)), axis)

    def AddBindingSlot(self, binding: int, resource: ResourceRef) -> BindingSlotRef:
        return self._add(BindingSlotRef, "binding_slot", u32(binding), _reference(resource, ResourceRef))

    def AddDescriptorSetInfo(
        self, bindings: Iterable[BindingSlotRef] = (), setIndex: int = _UNSPECIFIED_SET
    ) -> DescriptorSetInfoRef:
        slots = _references(bindings, BindingSlotRef)
        return self._add(DescriptorSetInfoRef, "descriptor_set_info", *slots, u32(setIndex))

    def AddPushConstRange(self, stageFlags: int, offset: int, size: int) -> PushConstRangeRef:
        return self._add(PushConstRangeRef, "push_const_range", u32(stageFlags), u32(offset), u32(size))

    def AddSegmentInfo(
        self,
        module: ModuleRef,
        name: str,
        descriptors: Iterable[DescriptorSetInfoRef] = (),
        inputs: Iterable[BindingSlotRef] = (),
        outputs: Iterable[BindingSlotRef] = (),
        constants: Iterable[ConstantRef | GraphConstantBindingRef] = (),
        dispatchShape: Sequence[int] = (0, 0, 0),
        pushConstRanges: Iterable[PushConstRangeRef] = (),
        *,
        constantBindings: Iterable[GraphConstantBindingRef] = (),
    ) -> SegmentInfoRef:
        """Adds the next segment to run. A plain `ConstantRef` is bound to the id that equals its reference."""
        if len(dispatchShape) != 3:
            raise ValueError(f"a dispatch shape has 3 axes, not {len(dispatchShape)}")
        return self._add(
            SegmentInfoRef,
            "segment_info_with_constant_bindings",
            _reference(module, ModuleRef),
            text(name),
            *_references(descriptors, DescriptorSetInfoRef),
            *_references(inputs, BindingSlotRef),
            *_references(outputs, BindingSlotRef),
            *_array(c_uint32 * 2, [_binding(entry) for entry in (*constants, *constantBindings)]),
            _numbers(c_uint32, dispatchShape)[0],
            *_references(pushConstRanges, PushConstRangeRef),
        )

    def AddModelSequenceInputsOutputs(
        self,
        inputs: Iterable[BindingSlotRef] = (),
        inputNames: Sequence[str] = (),
        outputs: Iterable[BindingSlotRef] = (),
        outputNames: Sequence[str] = (),
    ) -> None:
        self._edit(
            "add_model_sequence_inputs_outputs",
            *_references(inputs, BindingSlotRef),
            *_names(inputNames),
            *_references(outputs, BindingSlotRef),
            *_names(outputNames),
        )

    def Finish(self) -> None:
        self._edit("finish")

    def WriteTo(self, output: _Output) -> bool:
        """Writes the file to a binary stream. It returns True, or raises."""
        failures: list[BaseException] = []

        # An exception cannot pass through C, so it waits here until the library has returned.
        def write(_context: None, address: int, size: int) -> bool:
            try:
                _write_all(output, address, size)
            except BaseException as failure:
                failures.append(failure)
            return not failures

        try:
            return bool(call("scoria_vgf_encoder_write", c_bool, self._encoder, _WriteCallback(write), None))
        except ValueError as error:
            raise (failures[0] if failures else error) from None


def CreateEncoder(vkHeaderVersion: int) -> Encoder:
    return Encoder(vkHeaderVersion)
