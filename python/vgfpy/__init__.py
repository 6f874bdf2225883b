"""Reads and writes VGF files through Scoria's C library, under the names of Arm's ``vgfpy``."""

from ._decoder import *
from ._encoder import *
from ._layout import *
from ._types import *
