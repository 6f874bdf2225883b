"""A model in the server, as TypeScript's ``loadModel`` gives it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _scoria.arrays import packed_bytes
from _scoria.connection import Remote

Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike] | NDArray[Any]


@dataclass(frozen=True)
class Port:
    """An input or an output. A dynamic extent is -1."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Timings:
    """Milliseconds: of an untimed first run, and then of each run as the host and the device saw it."""

    first_ms: float
    wall_ms: list[float]
    gpu_ms: list[float]


def _sent(value: ArrayLike) -> object:
    array = np.asarray(value)
    is_list = not hasattr(value, "dtype")
    return {"dtype": array.dtype.name, "shape": array.shape, "bytes": packed_bytes(array), "is_list": is_list}


def _sent_inputs(inputs: Inputs) -> object:
    if isinstance(inputs, Mapping):
        return {name: _sent(value) for name, value in inputs.items()}
    return [_sent(value) for value in (inputs if isinstance(inputs, (list, tuple)) else [np.asarray(inputs)])]


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


class Model:
    """A compiled model. `load_model` makes one."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def _ports(self, role: str) -> list[Port]:
        ports = self._remote.call("describe")[role]
        return [Port(port["name"], tuple(port["shape"]), np.dtype(port["dtype"])) for port in ports]

    @property
    def inputs(self) -> list[Port]:
        return self._ports("inputs")

    @property
    def outputs(self) -> list[Port]:
        """Where the inputs are dynamic, these are as the latest run had them."""
        return self._ports("outputs")

    @property
    def device_name(self) -> str:
        name: str = self._remote.call("describe")["device_name"]
        return name

    @property
    def fallback_reason(self) -> str | None:
        """Why the CPU reference runs the model although it was not asked for."""
        reason: str | None = self._remote.call("describe")["fallback_reason"]
        return reason

    def run(self, inputs: Inputs) -> list[NDArray[Any]]:
        """Takes the inputs as a list, by name, or as the one array. Their values are converted exactly, or refused."""
        outputs = self._remote.call("run", {"inputs": _sent_inputs(inputs)})
        return [np.frombuffer(each["bytes"], each["dtype"]).reshape(each["shape"]) for each in outputs]

    def measure(self, inputs: Inputs, *, repeat: int = 1, warm_up_ms: float | None = None) -> Timings:
        """Times the model alone: the inputs are uploaded once."""
        options = _given(repeat=repeat, warmUpMs=warm_up_ms)
        timings = self._remote.call("measure", {"inputs": _sent_inputs(inputs), "options": options})
        return Timings(timings["firstMs"], timings["wallMs"], timings["gpuMs"])

    def close(self) -> None:
        """Frees the device's memory now, rather than when the model is collected."""
        self._remote.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load_model(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    device: int | str | None = None,
    input_shapes: Mapping[str, Sequence[int]] | Mapping[int, Sequence[int]] | None = None,
    type_narrowing: Literal["none", "full", "partial", "full_preserve_io"] | None = None,
) -> Model:
    """Reads a model from a path or from the contents of its file and, if its shapes are known, compiles it.

    `device` is an index, a part of a name, or ``"reference"`` for the CPU reference. `input_shapes` fixes dynamic inputs
    now, by name or position, where otherwise each run's inputs do. `type_narrowing` turns float32 into float16.
    """
    options = _given(device=device, inputShapes=input_shapes and dict(input_shapes), typeNarrowing=type_narrowing)
    return Model(Remote.create("model", "model.load", {"source": source, "options": options}))
