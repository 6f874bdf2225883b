"""Writes a model's ONNX file, its input, and the output that PyTorch computes in f32 on the CPU."""

from pathlib import Path

import torch
from architectures import build
from child import Message, serve


class Exporter:
    def export(self, request: Message) -> Message:
        folder = Path(request["folder"])
        model, x = build(request["name"], request["shape"])
        x.numpy().tofile(folder / "input_0.bin")
        model(x).numpy().tofile(folder / "expected_0.bin")
        torch.onnx.export(model, (x,), folder / "model.onnx", external_data=False)
        return {}


if __name__ == "__main__":
    serve(Exporter())
