"""The errors of the TypeScript API, under the same names."""


class ScoriaError(RuntimeError):
    """A fault that the caller can mend."""


class FormatError(ScoriaError):
    """Bytes or text that do not follow their format."""


class GraphError(ScoriaError):
    """A graph that breaks a rule of TOSA, or that disagrees with its resources."""


class UnsupportedError(ScoriaError):
    """Valid input that Scoria, or the device, cannot serve."""


class LimitError(ScoriaError):
    """Input past one of the stated limits."""


class UsageError(ScoriaError, ValueError):
    """A call that breaks the API's rules: a wrong value, count or length, or an object that was closed."""


class NoDeviceError(ScoriaError):
    """The machine has no Vulkan loader, no driver, or no device that supports Vulkan 1.3."""


class VulkanError(ScoriaError):
    """A Vulkan command failed."""


class DeviceLostError(VulkanError):
    """The device stopped working."""


class OutOfMemoryError(VulkanError):
    """The device or its driver ran out of memory."""


class ServerError(ScoriaError):
    """The process that holds the models and scenarios could not start, or has ended. New ones start another."""


def error_named(name: str, message: str) -> Exception:
    """The exception for an error that the server reports."""
    if name == "ArgumentError":
        return TypeError(message)
    error: Exception = globals().get("UsageError" if name == "ValueError" else name, ScoriaError)(message)
    return error
