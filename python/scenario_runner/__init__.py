"""Loads, builds and runs scenarios, under the names of Arm's ``scenario_runner``."""

from scenario_runner_py import *
