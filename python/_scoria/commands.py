"""The entry points of the wheel's commands."""

from functools import partial

from .programs import run_command

scoria = partial(run_command, "main.js")
model_converter = partial(run_command, "bin/model-converter.js")
scenario_runner = partial(run_command, "bin/scenario-runner.js")
vgf_dump = partial(run_command, "bin/vgf-dump.js")
vgf_updater = partial(run_command, "bin/vgf-updater.js")
dds_utils = partial(run_command, "bin/dds-utils.js")
png_utils = partial(run_command, "bin/png-utils.js")
hlslc = partial(run_command, "bin/hlslc.js")
