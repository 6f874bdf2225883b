"""Prints, as JSON, which of the named packages this Python has. It imports none of them, which would take seconds."""

import json
import runpy
import shutil
import sys
from importlib import metadata


def main() -> None:
    found: dict[str, metadata.Distribution] = {}
    for name in sys.argv[1:]:
        try:
            found[name] = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
    has_cuda = "torch" in found and runpy.run_path(str(found["torch"].locate_file("torch/version.py")))["cuda"]
    pnnx = shutil.which("pnnx", path=str(found["pnnx"].locate_file("pnnx"))) if "pnnx" in found else None
    versions = {name: package.version for name, package in found.items()}
    print(json.dumps({"versions": versions, "hasCuda": bool(has_cuda), "pnnx": pnnx}))


if __name__ == "__main__":
    main()
