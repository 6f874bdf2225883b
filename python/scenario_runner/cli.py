"""The command ``scenario-runner``."""

from _scoria.commands import scenario_runner as main

__all__ = ["main"]
