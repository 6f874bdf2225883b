"""Loads, builds and runs scenarios, under the names of Arm's ``scenario_runner_py``."""

from ._builder import *
from ._commands import *
from ._enums import *
from ._ids import *
from ._resources import *
from ._scenario import *
