"""``python -m scoria`` is the command ``scoria``."""

from _scoria.commands import scoria

raise SystemExit(scoria())
