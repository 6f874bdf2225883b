"""The command ``model-converter``."""

from _scoria.commands import model_converter as main

__all__ = ["main"]
