"""A picture that a notebook shows."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Picture:
    """What `Simulation.picture` gives. `png` holds the bytes of its file."""

    __module__ = "weft_engine"

    png: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png
