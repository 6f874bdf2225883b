"""Runs a model of the zoo through ncnn's Vulkan back end or ONNX Runtime's WebGPU provider, from host to host."""

import statistics
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from child import Message, serve
from numpy.typing import NDArray

Run = Callable[[], Any]


def open_ncnn(folder: Path, x: NDArray[np.float32], device: str) -> Run:
    import ncnn

    names = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
    if device not in names:
        raise RuntimeError(f"ncnn does not see {device}")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.set_vulkan_device(names.index(device))
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        raise RuntimeError("ncnn cannot load what pnnx wrote")
    # ncnn has no batch axis. It takes and gives its own arrays, so it is not charged for a conversion.
    given = ncnn.Mat(x[0]).clone()

    def run() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", given)
            status, y = extractor.extract("out0")
        if status:
            raise RuntimeError(f"ncnn's run ended with status {status}")
        return y

    return run


def open_webgpu(folder: Path, x: NDArray[np.float32], _: str) -> Run:
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin

    provider = plugin.get_ep_name()
    onnxruntime.register_execution_provider_library(provider, plugin.get_library_path())
    adapters = [each for each in onnxruntime.get_ep_devices() if each.ep_name == provider]
    if not adapters:
        raise RuntimeError("the WebGPU provider sees no device")
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(adapters[:1], {})
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    session.disable_fallback()
    if provider not in session.get_providers():
        raise RuntimeError("ONNX Runtime fell back to the CPU")
    feeds = {session.get_inputs()[0].name: x}
    return lambda: session.run(None, feeds)[0]


class VulkanPeer:
    def load(self, request: Message) -> Message:
        folder, part = Path(request["folder"]), request["part"]
        x = np.fromfile(folder / "input_0.bin", np.float32).reshape(request["shape"])
        self.run = {"ncnn": open_ncnn, "webgpu": open_webgpu}[part](folder, x, request["deviceName"])
        np.array(self.run(), np.float32).tofile(folder / f"{part}_0.bin")
        return {}

    def time(self, request: Message) -> Message:
        """Follows the same schedule as Scoria's worker."""
        schedule = request["schedule"]
        for _ in range(schedule["untimed"]):
            self.run()
        times: list[float] = []
        while len(times) < schedule["least"] or (len(times) < schedule["most"] and sum(times) < schedule["budgetMs"]):
            start = perf_counter()
            self.run()
            times.append(1000 * (perf_counter() - start))
        return {"hostMs": statistics.median(times)}


if __name__ == "__main__":
    serve(VulkanPeer())
