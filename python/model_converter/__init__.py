"""The model converter, under the name of Arm's package. The program is in ``binaries/bin``."""
