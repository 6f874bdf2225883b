"""Finds the C++ libraries, under the name of Arm's package."""

from pathlib import Path

from emulation_layer import DEPLOY

__all__ = ["get_cmake_prefix"]


def get_cmake_prefix() -> Path:
    """The folder for ``CMAKE_PREFIX_PATH``. It holds all that the native archive does."""
    return DEPLOY
