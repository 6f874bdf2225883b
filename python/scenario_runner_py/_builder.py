"""Builds a scenario in code."""

from collections.abc import Sequence
from typing import Any, TypeVar, overload

from _scoria.connection import Remote

from . import _commands as commands
from . import _ids as ids
from . import _resources as resources
from ._enums import Format, Tiling
from ._scenario import Scenario, ScenarioOptions
from ._struct import Struct

__all__ = ["ScenarioBuilder"]

_Info = TypeVar("_Info", bound=Struct)


def _described(kind: type[_Info], leading: Sequence[str], args: Sequence[Any], fields: dict[str, Any]) -> _Info:
    """The description that was given whole, or else the one made of its `leading` fields and any others by name."""
    given = [*args, *fields.values()]
    if len(given) == 1 and isinstance(given[0], kind):
        return given[0]
    if len(args) > len(leading) or any(name not in fields for name in leading[len(args) :]):
        raise TypeError(f"expected a {kind.__name__}, or its {' and '.join(leading)}")
    return kind(**dict(zip(leading, args)), **fields)


class ScenarioBuilder:
    """Takes copies of resources and commands, in the order that they run. A builder builds once."""

    def __init__(self) -> None:
        self._remote = Remote.create("builder", "scenario.builder")

    def _add(self, method: str, kind: type[_Info], info: _Info) -> Any:
        if not isinstance(info, kind):
            raise TypeError(f"expected a {kind.__name__}, not a {type(info).__name__}")
        return self._remote.call(method, info)

    @overload
    def add_buffer(self, info: resources.BufferInfo) -> ids.BufferId: ...
    @overload
    def add_buffer(self, size: int, *, debug_name: str = "", memory_offset: int = 0) -> ids.BufferId: ...
    def add_buffer(self, *args: Any, **fields: Any) -> ids.BufferId:
        return ids.BufferId(self._remote.call("addBuffer", _described(resources.BufferInfo, ["size"], args, fields)))

    @overload
    def add_tensor(self, info: resources.TensorInfo) -> ids.TensorId: ...
    @overload
    def add_tensor(
        self,
        shape: Sequence[int],
        format: Format,
        *,
        debug_name: str = "",
        sparsity_dimension: int = -1,
        descriptor_buffer_capture_replay: bool = False,
        tiling: Tiling = Tiling.Linear,
        memory_offset: int = 0,
    ) -> ids.TensorId: ...
    def add_tensor(self, *args: Any, **fields: Any) -> ids.TensorId:
        info = _described(resources.TensorInfo, ["shape", "format"], args, fields)
        return ids.TensorId(self._remote.call("addTensor", info))

    @overload
    def add_image(self, info: resources.ImageInfo) -> ids.ImageId: ...
    @overload
    def add_image(
        self,
        shape: Sequence[int],
        format: Format,
        *,
        debug_name: str = "",
        is_input: bool = False,
        is_sampled: bool = False,
        is_storage: bool = False,
        is_color_attachment: bool = False,
        mips: int = 1,
        tiling: Tiling | None = None,
        memory_offset: int = 0,
    ) -> ids.ImageId: ...
    def add_image(self, *args: Any, **fields: Any) -> ids.ImageId:
        info = _described(resources.ImageInfo, ["shape", "format"], args, fields)
        return ids.ImageId(self._remote.call("addImage", info))

    def add_shader(self, info: resources.ShaderInfo) -> ids.ShaderId:
        return ids.ShaderId(self._add("addShader", resources.ShaderInfo, info))

    def add_raw_data(self, info: resources.RawDataInfo) -> ids.RawDataId:
        return ids.RawDataId(self._add("addRawData", resources.RawDataInfo, info))

    def add_vgf(self, info: resources.VgfInfo) -> ids.VgfId:
        return ids.VgfId(self._add("addVgf", resources.VgfInfo, info))

    def add_graph_constant(self, info: resources.GraphConstantInfo) -> ids.GraphConstantResourceId:
        return ids.GraphConstantResourceId(self._add("addGraphConstant", resources.GraphConstantInfo, info))

    def add_image_barrier(self, info: resources.ImageBarrierInfo) -> ids.ImageBarrierId:
        return ids.ImageBarrierId(self._add("addImageBarrier", resources.ImageBarrierInfo, info))

    def add_buffer_barrier(self, info: resources.BufferBarrierInfo) -> ids.BufferBarrierId:
        return ids.BufferBarrierId(self._add("addBufferBarrier", resources.BufferBarrierInfo, info))

    def add_tensor_barrier(self, info: resources.TensorBarrierInfo) -> ids.TensorBarrierId:
        return ids.TensorBarrierId(self._add("addTensorBarrier", resources.TensorBarrierInfo, info))

    def add_memory_barrier(self, info: resources.MemoryBarrierInfo) -> ids.MemoryBarrierId:
        return ids.MemoryBarrierId(self._add("addMemoryBarrier", resources.MemoryBarrierInfo, info))

    def create_memory_group(self) -> ids.MemoryGroupId:
        return ids.MemoryGroupId(self._remote.call("createMemoryGroup"))

    def add_resource_to_memory_group(self, group: ids.MemoryGroupId, resource: ids.MemoryResourceId) -> None:
        """Places a resource in the group's memory, at its `memory_offset`."""
        self._remote.call("addResourceToMemoryGroup", {"group": group, "resource": resource})

    def add_dispatch_compute(self, command: commands.DispatchComputeData) -> None:
        self._add("addDispatchCompute", commands.DispatchComputeData, command)

    def add_dispatch_fragment(self, command: commands.DispatchFragmentData) -> None:
        self._add("addDispatchFragment", commands.DispatchFragmentData, command)

    def add_dispatch_vgf(self, command: commands.DispatchVgfData) -> None:
        self._add("addDispatchVgf", commands.DispatchVgfData, command)

    def add_dispatch_data_graph(self, command: commands.DispatchDataGraphData) -> None:
        self._add("addDispatchDataGraph", commands.DispatchDataGraphData, command)

    def add_dispatch_optical_flow(self, command: commands.DispatchOpticalFlowData) -> None:
        self._add("addDispatchOpticalFlow", commands.DispatchOpticalFlowData, command)

    def add_pipeline_barrier(self, command: commands.PipelineBarrierData) -> None:
        self._add("addPipelineBarrier", commands.PipelineBarrierData, command)

    def add_frame_boundary(self, command: commands.FrameBoundaryData) -> None:
        self._add("addFrameBoundary", commands.FrameBoundaryData, command)

    def build(self, *, options: ScenarioOptions | None = None) -> Scenario:
        """Checks the scenario whole, and makes its resources and pipelines."""
        return Scenario(self._remote.derive("scenario", "build", {"options": options or ScenarioOptions()}))
