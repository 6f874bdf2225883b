"""A scenario that is ready to run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _scoria.arrays import packed_bytes
from _scoria.connection import Remote

from ._enums import NeuralAcceleratorStatisticsMode
from ._ids import BufferId, ImageId, MemoryResourceId, TensorId
from ._resources import StrPath
from ._struct import Struct

__all__ = ["Scenario", "ScenarioJsonFactory", "ScenarioOptions", "load_scenario"]


@dataclass
class ScenarioOptions(Struct):
    """The flags of ``scenario-runner``. An empty path turns its dump off, and `pipeline_cache_path` is a file."""

    enable_pipeline_caching: bool = False
    clear_pipeline_cache: bool = False
    fail_on_pipeline_cache_miss: bool = False
    enable_gpu_debug_markers: bool = False
    capture_frame: bool = False
    enable_robustness_features: bool = False
    pipeline_cache_path: StrPath = ""
    neural_debug_database_dump_dir: StrPath = ""
    neural_statistics_dump_dir: StrPath = ""
    graph_profiling_dump_dir: StrPath = ""
    session_rams_dump_dir: StrPath = ""
    perf_counters_path: StrPath = ""
    profiling_path: StrPath = ""
    neural_statistics_mode: NeuralAcceleratorStatisticsMode = NeuralAcceleratorStatisticsMode.Disabled
    disabled_extensions: Sequence[str] = ()


class Scenario:
    """Resources and pipelines on a device. `load_scenario` and `ScenarioBuilder.build` make one."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def run(self, *, repeat_count: int = 1, dry_run: bool = False) -> None:
        """Runs the commands and saves every ``dst``. Resources keep their contents from one run to the next."""
        self._remote.call("run", {"repeat_count": repeat_count, "dry_run": dry_run})

    def get_buffer_id(self, uid: str) -> BufferId:
        return BufferId(self._remote.call("findId", {"kind": "buffer", "uid": uid}))

    def get_image_id(self, uid: str) -> ImageId:
        return ImageId(self._remote.call("findId", {"kind": "image", "uid": uid}))

    def get_tensor_id(self, uid: str) -> TensorId:
        return TensorId(self._remote.call("findId", {"kind": "tensor", "uid": uid}))

    def upload(self, id: MemoryResourceId, data: NDArray[Any]) -> None:
        """Copies the bytes of a C-contiguous array, which for a tensor or an image must have its shape."""
        if not isinstance(data, np.ndarray):
            raise TypeError(f"upload takes a NumPy array, not a {type(data).__name__}")
        if not data.flags.c_contiguous:
            raise ValueError("upload takes a C-contiguous array: see numpy.ascontiguousarray")
        args = {"id": id, "data": packed_bytes(data), "shape": data.shape, "element_kind": data.dtype.kind}
        self._remote.call("upload", args)

    def download(self, id: MemoryResourceId) -> NDArray[Any]:
        """A copy: a buffer's bytes, a tensor's elements, or an image's first level as ``[1, width, height, 1]``."""
        _, *shape, data, dtype = self._remote.call("download", {"id": id})
        array: NDArray[Any] = np.frombuffer(data, dtype.decode())
        return array.reshape(shape)

    def close(self) -> None:
        """Frees the device's memory now, rather than when the scenario is collected."""
        self._remote.close()

    def __enter__(self) -> "Scenario":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load_scenario(
    scenario_file: StrPath | bytes,
    *,
    work_dir: StrPath | bytes = "",
    output_dir: StrPath | bytes = "",
    options: ScenarioOptions | None = None,
) -> Scenario:
    """Reads a JSON scenario. By default ``src`` is relative to its folder, and ``dst`` to the working folder."""
    args = {
        "path": os.fsdecode(scenario_file),
        "work_dir": os.fsdecode(work_dir),
        "output_dir": os.fsdecode(output_dir),
        "options": options or ScenarioOptions(),
    }
    return Scenario(Remote.create("scenario", "scenario.load", args))


class ScenarioJsonFactory:
    """`make` is `load_scenario`, under the name that it has in C++."""

    make = staticmethod(load_scenario)
