"""The enums and small values of the API."""

from dataclasses import dataclass
from enum import IntEnum

__all__ = ["FormatVersion", "FourCC", "FourCCValue", "ModuleType", "ResourceCategory", "ShaderType", "UndefinedFormat"]


class ModuleType(IntEnum):
    Compute = 0
    Graph = 1


class ShaderType(IntEnum):
    Glsl = 0
    Hlsl = 1


class ResourceCategory(IntEnum):
    Input = 0
    Output = 1
    Intermediate = 2
    Constant = 3


@dataclass(frozen=True)
class FormatVersion:
    major: int = 0
    minor: int = 0
    patch: int = 0


@dataclass(frozen=True)
class FourCCValue:
    a: str
    b: str
    c: str
    d: str


def FourCC(a: str, b: str, c: str, d: str) -> FourCCValue:
    return FourCCValue(a, b, c, d)


def UndefinedFormat() -> int:
    return 0
