"""What the descriptions of resources and commands have in common."""

import copy
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any


def _copied(value: object) -> object:
    if isinstance(value, (list, tuple)):
        return [_copied(item) for item in value]
    return copy.deepcopy(value) if isinstance(value, Struct) else value


@dataclass
class Struct:
    """Behaves as Arm's C++ structures do: a field takes a copy of what it is given, and a mistyped one is refused."""

    # A type checker that saw this method would let any attribute be assigned.
    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: object) -> None:
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}")
            super().__setattr__(name, _copied(value))

    def _to_wire(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
