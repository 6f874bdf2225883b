"""NumPy arrays as the server takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def packed_bytes(array: NDArray[Any]) -> memoryview:
    """The elements in row-major order, little-endian. An array that already has them so is not copied."""
    if array.dtype.hasobject:
        raise TypeError("an array of Python objects cannot be sent to a device")
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"))
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
