"""The command ``emulation_layer``."""

import argparse
import json
import os
import shlex

from . import DEPLOY, MANIFESTS, environment


def get_deploy_paths() -> dict[str, str]:
    """The folders of the library and the manifests, under the keys that Arm's wheel uses."""
    return {
        "LD_LIBRARY_PATH": str(DEPLOY / "lib"),
        "DYLD_LIBRARY_PATH": str(DEPLOY / "lib"),
        "VK_LAYER_PATH": str(MANIFESTS),
        "VK_LAYER_PATH_windows": str(MANIFESTS),
    }


def _assignment(name: str, value: str) -> str:
    if os.name == "nt":
        return "$env:{}='{}'".format(name, value.replace("'", "''"))
    return f"export {name}={shlex.quote(value)}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the shell commands that enable Scoria's Vulkan layers.")
    parser.add_argument("--json", action="store_true", help="print the variables as one JSON object")
    if parser.parse_args().json:
        print(json.dumps(environment()))
    else:
        print("\n".join(_assignment(name, value) for name, value in environment().items()))
