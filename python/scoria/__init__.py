"""Loads a VGF, TOSA, MLIR or ONNX model, and runs it on NumPy arrays on any Vulkan device."""

from _scoria.errors import (
    DeviceLostError,
    FormatError,
    GraphError,
    LimitError,
    NoDeviceError,
    OutOfMemoryError,
    ScoriaError,
    ServerError,
    UnsupportedError,
    UsageError,
    VulkanError,
)

from ._model import Model, Outputs, Port, State, Timings, load_model

__all__ = [
    "DeviceLostError",
    "FormatError",
    "GraphError",
    "LimitError",
    "Model",
    "NoDeviceError",
    "OutOfMemoryError",
    "Outputs",
    "Port",
    "ScoriaError",
    "ServerError",
    "State",
    "Timings",
    "UnsupportedError",
    "UsageError",
    "VulkanError",
    "load_model",
]
