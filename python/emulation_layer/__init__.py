"""Scoria's Vulkan layers, laid out under ``deploy`` as Arm's are."""

import os
from pathlib import Path

__all__ = ["DEPLOY", "LAYERS", "MANIFESTS", "environment"]

DEPLOY = Path(__file__).resolve().parent / "deploy"
MANIFESTS = DEPLOY / "share" / "vulkan" / "explicit_layer.d"
LAYERS = ("VK_LAYER_ML_Graph_Emulation", "VK_LAYER_ML_Tensor_Emulation")


def _prepend(name: str, *entries: str) -> str:
    others = [entry for entry in os.environ.get(name, "").split(os.pathsep) if entry and entry not in entries]
    return os.pathsep.join([*entries, *others])


def environment() -> dict[str, str]:
    """The variables that enable the layers, above any that are already enabled.

    Give them to a child process, or to ``os.environ.update`` before Vulkan is first used.
    """
    # The loader ignores VK_ADD_LAYER_PATH wherever VK_LAYER_PATH is set.
    path = "VK_LAYER_PATH" if os.environ.get("VK_LAYER_PATH") else "VK_ADD_LAYER_PATH"
    return {path: _prepend(path, str(MANIFESTS)), "VK_INSTANCE_LAYERS": _prepend("VK_INSTANCE_LAYERS", *LAYERS)}
