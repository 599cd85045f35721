"""Devices by name."""

import functools
from typing import TypeAlias

from ._errors import invalid
from ._native import Device

DeviceLike: TypeAlias = Device | str

_named = functools.cache(Device)


def find_device(choice: object) -> Device:
    """The device that a `device=` stands for. Each name is opened once, when it is first used."""
    if isinstance(choice, Device):
        return choice
    if choice is None or isinstance(choice, str):
        return _named("cpu" if choice is None else str(choice))
    raise invalid(f"{choice!r} is no device", 'give a `weft.Device`, or a name such as "cpu" or "gpu"')
