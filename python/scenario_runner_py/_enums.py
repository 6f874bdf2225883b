"""The enumerations, with the numbers that Arm's have."""

from enum import IntEnum

__all__ = [
    "AddressMode",
    "BorderColor",
    "DescriptorType",
    "FilterMode",
    "Format",
    "ImageLayout",
    "MemoryAccess",
    "NeuralAcceleratorStatisticsMode",
    "OpticalFlowGridSize",
    "OpticalFlowPerformanceLevel",
    "PipelineStage",
    "ShaderStage",
    "ShaderType",
    "Tiling",
]


class AddressMode(IntEnum):
    """What a sampler reads outside an image."""

    ClampBorder = 0
    ClampEdge = 1
    Repeat = 2
    MirroredRepeat = 3
    Unknown = 4


class BorderColor(IntEnum):
    """What `AddressMode.ClampBorder` reads."""

    FloatTransparentBlack = 0
    FloatOpaqueBlack = 1
    FloatOpaqueWhite = 2
    IntTransparentBlack = 3
    IntOpaqueBlack = 4
    IntOpaqueWhite = 5
    FloatCustomExt = 6
    IntCustomExt = 7
    Unknown = 8


class DescriptorType(IntEnum):
    """A `VkDescriptorType`. The shader's own declaration decides how a resource is bound."""

    CombinedImageSampler = 1
    StorageImage = 3
    StorageBuffer = 7
    TensorArm = 1000460000


class FilterMode(IntEnum):
    """How a sampler mixes texels."""

    Linear = 0
    Nearest = 1
    Unknown = 2


class Format(IntEnum):
    """A `VkFormat`."""

    Undefined = 0
    R8Unorm = 9
    R8Snorm = 10
    R8Uint = 13
    R8Sint = 14
    R8G8Unorm = 16
    R8G8Snorm = 17
    R8G8Uint = 20
    R8G8Sint = 21
    R8G8B8Unorm = 23
    R8G8B8Snorm = 24
    R8G8B8Uint = 27
    R8G8B8Sint = 28
    R8G8B8Srgb = 29
    B8G8R8Unorm = 30
    B8G8R8Srgb = 36
    R8G8B8A8Unorm = 37
    R8G8B8A8Snorm = 38
    R8G8B8A8Uint = 41
    R8G8B8A8Sint = 42
    R8G8B8A8Srgb = 43
    B8G8R8A8Unorm = 44
    B8G8R8A8Srgb = 50
    R16Unorm = 70
    R16Snorm = 71
    R16Uint = 74
    R16Sint = 75
    R16Sfloat = 76
    R16G16Unorm = 77
    R16G16Snorm = 78
    R16G16Uint = 81
    R16G16Sint = 82
    R16G16Sfloat = 83
    R16G16B16A16Unorm = 91
    R16G16B16A16Snorm = 92
    R16G16B16A16Uint = 95
    R16G16B16A16Sint = 96
    R16G16B16A16Sfloat = 97
    R32Uint = 98
    R32Sint = 99
    R32Sfloat = 100
    R32G32Uint = 101
    R32G32Sint = 102
    R32G32Sfloat = 103
    R32G32B32A32Uint = 107
    R32G32B32A32Sint = 108
    R32G32B32A32Sfloat = 109
    R64Sint = 111
    B10G11R11UfloatPack32 = 122
    D32Sfloat = 126
    D24UnormS8Uint = 129
    D32SfloatS8Uint = 130
    R8BoolArm = 1000460000
    R16Bfloat16Arm = 1000460001
    R8Float8E4M3Arm = 1000460002
    R8Float8E5M2Arm = 1000460003


class ImageLayout(IntEnum):
    """A layout in an image barrier."""

    General = 0
    TensorAliasing = 1
    Undefined = 2
    Unknown = 3


class MemoryAccess(IntEnum):
    """What a barrier orders."""

    ComputeShaderWrite = 0
    MemoryWrite = 1
    MemoryRead = 2
    GraphWrite = 3
    GraphRead = 4
    ComputeShaderRead = 5
    Unknown = 6


class NeuralAcceleratorStatisticsMode(IntEnum):
    """Which statistics a neural accelerator gathers."""

    Disabled = 0
    Statistics0 = 1
    Statistics1 = 2


class OpticalFlowGridSize(IntEnum):
    """The pixels that share one motion vector."""

    OneByOne = 0
    TwoByTwo = 1
    FourByFour = 2
    EightByEight = 3
    Invalid = 0xFFFFFFFF


class OpticalFlowPerformanceLevel(IntEnum):
    """Trades the quality of optical flow for speed."""

    Unknown = 0
    Slow = 1
    Medium = 2
    Fast = 3
    Invalid = 0xFFFFFFFF


class PipelineStage(IntEnum):
    """The work that a barrier waits for, or holds back."""

    Graph = 0
    Compute = 1
    Graphics = 2
    All = 3
    Unknown = 4


class ShaderStage(IntEnum):
    """A shader of no known stage is a compute shader."""

    Unknown = 0
    Compute = 1
    Vertex = 2
    Fragment = 3


class ShaderType(IntEnum):
    """The language of a shader's file."""

    Unknown = 0
    SpirV = 1
    Glsl = 2
    Hlsl = 3


class Tiling(IntEnum):
    """How the elements of an image or a tensor lie in memory."""

    Optimal = 0
    Linear = 1
    Unknown = 2
