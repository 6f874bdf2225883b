"""Calls into the C library. ctypes wraps integers and cuts strings silently, so every argument is checked here."""

import ctypes
import functools
import operator
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

if TYPE_CHECKING:
    from typing_extensions import Buffer

_FILE = {"win32": "vgf.dll", "darwin": "libvgf.dylib"}.get(sys.platform, "libvgf.so")

# PyDLL keeps the interpreter's lock during a call, so threads that share an encoder cannot corrupt it.
_LIBRARY = ctypes.PyDLL(str(Path(__file__).with_name(_FILE)))


@functools.cache
def _function(name: str, result: Any) -> Any:
    function = _LIBRARY[name]
    function.restype = result
    return function


def checked(value: SupportsIndex, c_type: Any) -> Any:
    converted = c_type(operator.index(value))
    if converted.value != operator.index(value):
        raise OverflowError(f"{value} is out of range for a {c_type.__name__}")
    return converted


def u32(value: SupportsIndex) -> ctypes.c_uint32:
    result: ctypes.c_uint32 = checked(value, ctypes.c_uint32)
    return result


def text(value: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"expected a str, not {type(value).__name__}")
    if "\0" in value:
        raise ValueError("a name or source in a VGF cannot hold a NUL character")
    return value.encode()


def call(name: str, result: Any, *arguments: object, error: type[Exception] = ValueError) -> Any:
    """Calls the C function `name`, and raises `error` with the library's message if that reports one."""
    value = _function(name, result)(*arguments)
    message = _function("scoria_vgf_take_error", ctypes.c_char_p)()
    if message is not None:
        raise error(message.decode(errors="replace"))
    return value


class _PyBuffer(ctypes.Structure):
    """Python's `Py_buffer`. Only its first member is read."""

    _fields_ = [("address", ctypes.c_void_p), ("rest", ctypes.c_void_p * 15)]


class Memory:
    """A buffer's bytes and their address. Unlike ctypes' `from_buffer`, this takes read-only buffers without a copy."""

    def __init__(self, data: "Buffer") -> None:
        view = memoryview(data)
        # While this view lives, the buffer can be neither resized nor closed.
        self.bytes = view.cast("B") if view.nbytes and view.c_contiguous else memoryview(view.tobytes())
        exported = _PyBuffer()
        ctypes.pythonapi["PyObject_GetBuffer"](ctypes.py_object(self.bytes), ctypes.byref(exported), 0)
        self.address = ctypes.c_void_p(exported.address)
        ctypes.pythonapi["PyBuffer_Release"](ctypes.byref(exported))

    def view(self, address: int, size: int, element: Literal["B", "I", "q"]) -> memoryview:
        """A view of part of the buffer, which keeps the whole alive."""
        start = address - (self.address.value or 0)
        return self.bytes[start : start + size].toreadonly().cast(element)
