"""The command ``vgf_dump``."""

from _scoria.commands import vgf_dump as main

__all__ = ["main"]
