"""The descriptions of commands."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field

from ._enums import DescriptorType, OpticalFlowGridSize, OpticalFlowPerformanceLevel
from ._ids import (
    BufferBarrierId,
    BufferId,
    GraphConstantResourceId,
    ImageBarrierId,
    ImageId,
    MemoryBarrierId,
    MemoryResourceId,
    RawDataId,
    ShaderId,
    TensorBarrierId,
    TensorId,
    VgfId,
)
from ._struct import Struct

__all__ = [
    "ComputeDispatch",
    "DispatchComputeData",
    "DispatchDataGraphData",
    "DispatchFragmentData",
    "DispatchOpticalFlowData",
    "DispatchVgfData",
    "Extent2D",
    "FragmentAttachment",
    "FrameBoundaryData",
    "PipelineBarrierData",
    "PushConstantMap",
    "ShaderSubstitution",
    "TypedBinding",
]


@dataclass
class TypedBinding(Struct):
    """A resource at a descriptor. `lod` selects one mip level of an image."""

    set: int
    binding: int
    resource: MemoryResourceId
    descriptor_type: DescriptorType
    _: KW_ONLY
    lod: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.resource, MemoryResourceId):
            raise TypeError(f"a binding takes a BufferId, an ImageId or a TensorId, not {self.resource!r}")


@dataclass(kw_only=True)
class _Dispatch(Struct):
    debug_name: str = ""
    implicit_barrier: bool = True


@dataclass(kw_only=True)
class _BoundDispatch(_Dispatch):
    bindings: Sequence[TypedBinding] = ()


@dataclass
class ComputeDispatch(Struct):
    """The numbers of workgroups, and the dispatch's name in profiles."""

    group_count_x: int = 1
    group_count_y: int = 1
    group_count_z: int = 1
    profile_name: str = ""


@dataclass
class DispatchComputeData(_BoundDispatch):
    """Runs a compute shader."""

    shader: ShaderId
    compute_dispatch: ComputeDispatch = field(default_factory=ComputeDispatch)
    push_data: RawDataId | None = None


@dataclass
class Extent2D(Struct):
    """A size in pixels."""

    width: int
    height: int


@dataclass
class FragmentAttachment(Struct):
    """An image, or one of its mip levels, to draw into."""

    resource: ImageId
    _: KW_ONLY
    lod: int | None = None


@dataclass
class DispatchFragmentData(_BoundDispatch):
    """Draws one triangle that covers the attachments, or else `render_extent`."""

    vertex_shader: ShaderId
    fragment_shader: ShaderId
    color_attachments: Sequence[FragmentAttachment] = ()
    render_extent: Extent2D | None = None
    push_data: RawDataId | None = None


@dataclass
class PushConstantMap(Struct):
    """The push constants of the VGF's module that `shader_target` names."""

    push_data: RawDataId
    shader_target: str


@dataclass
class ShaderSubstitution(Struct):
    """The code of the VGF's module that `target` names."""

    shader: ShaderId
    target: str


@dataclass
class DispatchVgfData(_BoundDispatch):
    """Runs every segment of a model."""

    vgf: VgfId
    push_constants: Sequence[PushConstantMap] = ()
    shader_substitutions: Sequence[ShaderSubstitution] = ()


@dataclass
class DispatchDataGraphData(_BoundDispatch):
    """Runs a graph in SPIR-V. The positions of its constants are their ids."""

    graph_shader: ShaderId
    graph_constants: Sequence[GraphConstantResourceId] = ()


@dataclass
class DispatchOpticalFlowData(_Dispatch):
    """Finds the motion between two images. `execution_flags` has Vulkan's bits."""

    search: InitVar[TypedBinding]
    reference: InitVar[TypedBinding]
    output: InitVar[TypedBinding]
    search_image: TypedBinding = field(init=False)
    template_image: TypedBinding = field(init=False)
    output_image: TypedBinding = field(init=False)
    hint_motion_vectors: TypedBinding | None = None
    output_cost: TypedBinding | None = None
    width: int = 0
    height: int = 0
    performance_level: OpticalFlowPerformanceLevel = OpticalFlowPerformanceLevel.Medium
    execution_flags: int = 0
    grid_size: OpticalFlowGridSize = OpticalFlowGridSize.OneByOne
    mean_flow_l1_norm_hint: int = 0

    def __post_init__(self, search: TypedBinding, reference: TypedBinding, output: TypedBinding) -> None:
        self.search_image, self.template_image, self.output_image = search, reference, output


@dataclass
class PipelineBarrierData(Struct):
    """Records barriers."""

    memory_barriers: Sequence[MemoryBarrierId] = ()
    image_barriers: Sequence[ImageBarrierId] = ()
    tensor_barriers: Sequence[TensorBarrierId] = ()
    buffer_barriers: Sequence[BufferBarrierId] = ()


@dataclass
class FrameBoundaryData(Struct):
    """Ends a frame, whose results these are."""

    buffers: Sequence[BufferId] = ()
    images: Sequence[ImageId] = ()
    tensors: Sequence[TensorId] = ()
