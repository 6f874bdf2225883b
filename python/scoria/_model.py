"""A model in the server, as TypeScript's ``loadModel`` gives it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _scoria.arrays import packed_bytes
from _scoria.connection import Remote
from _scoria.errors import UsageError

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


def _received(array: Mapping[str, Any]) -> NDArray[Any]:
    elements: NDArray[Any] = np.frombuffer(array["bytes"], array["dtype"])
    return elements.reshape(array["shape"])


class Outputs(list[NDArray[Any]]):
    """The arrays of one run: a list that can also be indexed by name."""

    names: Sequence[str] = ()

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"the run gave no output {key}: it gave {', '.join(self.names)}")
        return super().__getitem__(self.names.index(key))


class State:
    """Values that stay on the device from one run to the next. `Model.create_state` makes one."""

    def __init__(self, model: "Model", remote: Remote) -> None:
        self._model = model
        self._remote = remote

    def read(self, input: str) -> NDArray[Any]:
        """A copy of the value that an input will get."""
        return _received(self._remote.call("read", {"input": input}))

    def reset(self) -> None:
        """Forgets the values, so that the next run starts afresh."""
        self._remote.call("reset")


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
    def output_names(self) -> list[str]:
        """Known before the first run, whatever the shapes."""
        names: list[str] = self._remote.call("describe")["output_names"]
        return names

    @property
    def device_name(self) -> str:
        name: str = self._remote.call("describe")["device_name"]
        return name

    @property
    def fallback_reason(self) -> str | None:
        """Why the CPU reference runs the model although it was not asked for."""
        reason: str | None = self._remote.call("describe")["fallback_reason"]
        return reason

    def run(self, inputs: Inputs, *, outputs: Sequence[str | int] | None = None, state: State | None = None) -> Outputs:
        """Takes the inputs as a list, by name, or as the one array. A value that its input cannot hold is refused.

        `outputs` chooses what is returned. `state` supplies the inputs that are left out, and keeps their next values.
        """
        if state is not None and state._model is not self:
            raise UsageError("this state belongs to another model")
        arrays = (state or self)._remote.call("run", {"inputs": _sent_inputs(inputs), "outputs": outputs})
        results = Outputs(map(_received, arrays))
        results.names = [array["name"] for array in arrays]
        return results

    def create_state(self, links: Mapping[str, str] | None = None) -> State:
        """`links` gives the output that each input takes. By default, ``past…`` inputs take ``present…`` outputs."""
        return State(self, self._remote.derive("state", "createState", {"links": links and dict(links)}))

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
    exact_shapes: bool | None = None,
) -> Model:
    """Reads a model from a path or from the contents of its file and, if its shapes are known, compiles it.

    `device` is an index, a part of a name, or ``"reference"`` for the CPU reference. `input_shapes` fixes dynamic inputs
    now, by name or position, where otherwise each run's inputs do. `type_narrowing` turns float32 into float16.
    `exact_shapes` compiles every set of shapes for itself, where by default neighbouring ones share a padded graph.
    """
    options = _given(
        device=device,
        inputShapes=input_shapes and dict(input_shapes),
        typeNarrowing=type_narrowing,
        exactShapes=exact_shapes,
    )
    return Model(Remote.create("model", "model.load", {"source": source, "options": options}))
