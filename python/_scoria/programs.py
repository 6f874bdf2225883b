"""Finds and starts Scoria's programs, which run on a private Node."""

import os
import subprocess
import sys
from pathlib import Path

from emulation_layer import DEPLOY


def command_line(script: str) -> list[str]:
    """The command that runs a script of ``dist/cli``. A runtime without a Node of its own uses the one on ``PATH``."""
    runtime = Path(os.environ.get("SCORIA_RUNTIME") or DEPLOY / "libexec" / "scoria").absolute()
    node = runtime / "programs" / "bin" / ("node.exe" if os.name == "nt" else "node")
    return [str(node) if node.exists() else "node", str(runtime / "dist" / "cli" / script)]


def run_command(script: str) -> int:
    """Runs a script on this process's arguments. Where the system allows, it takes the process's place."""
    command = [*command_line(script), *sys.argv[1:]]
    try:
        if os.name == "nt":
            return subprocess.call(command)
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{Path(sys.argv[0]).name}: error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
