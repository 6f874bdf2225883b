"""Runs a model of the zoo through torch.compile, as a replayed CUDA graph."""

from pathlib import Path

import torch
from architectures import build
from child import Message, serve
from cuda_timing import capture, median_gpu_ms

WARM_UP_SECONDS = 0.1
REPEAT = 30
# cuDNN's search would take whatever is free, while the other contenders load.
MOST_DEVICE_BYTES = 8e9


def pinned_copy_ms(input_elements: int, output_elements: int) -> float:
    source, target = (torch.ones(count, pin_memory=True) for count in (input_elements, output_elements))
    uploaded, computed = source.cuda(), target.cuda()

    def copy() -> None:
        uploaded.copy_(source, non_blocking=True)
        target.copy_(computed, non_blocking=True)

    return median_gpu_ms(copy, 9, 0.01)


class CompiledPeer:
    def load(self, request: Message) -> Message:
        self.half = request["precision"] == "fp16"
        model, x = build(request["name"], request["shape"])
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        memory = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, MOST_DEVICE_BYTES / memory))
        placement = {
            "device": "cuda",
            "dtype": torch.float16 if self.half else torch.float32,
            "memory_format": torch.channels_last if x.dim() == 4 else torch.preserve_format,
        }
        # The graphs hold only the addresses of the input and of the weights.
        self.x = x.to(**placement)
        self.compiled = torch.compile(model.to(**placement), dynamic=False, options={"freezing": True})

        guessed, self.y = capture(lambda: self.compiled(self.x))
        # cuDNN keeps its choices by `deterministic` but not by `benchmark`, so only changing both makes it search.
        torch.backends.cudnn.deterministic = torch.backends.cudnn.benchmark = True
        searched, _ = capture(lambda: self.compiled(self.x))
        self.graphs = (guessed, searched)

        guessed.replay()
        self.y.float().cpu().numpy().tofile(Path(request["folder"], f"{request['part']}_0.bin"))
        return {}

    def time(self, _: Message) -> Message:
        figures = {"gpuMs": min(median_gpu_ms(graph.replay, REPEAT, WARM_UP_SECONDS) for graph in self.graphs)}
        if self.half:
            figures["copyMs"] = pinned_copy_ms(self.x.numel(), self.y.numel())
        return figures


if __name__ == "__main__":
    serve(CompiledPeer())
