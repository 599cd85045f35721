"""Random Python objects for `python_arguments.py`: odd values, and ordinary arrays in odd memory."""

import array
import collections
import ctypes
import dataclasses
import decimal
import enum
import fractions
import math
import types
from collections.abc import Callable, Iterator
from random import Random

import numpy as np
from numpy.lib.stride_tricks import as_strided

# No integer is both valid and large as a length, since that would only take time.
INTEGERS = [
    0,
    1,
    2,
    3,
    -1,
    127,
    255,
    256,
    2**31,
    -(2**31),
    -(2**31) - 1,
    2**32,
    2**63,
    -(2**63),
    2**64,
    2**127,
    10**400,
]
FLOATS = [0.0, -0.0, 0.5, 1.0, -2.0, 65520.0, 1e39, -1e308, 5e-324, math.inf, -math.inf, math.nan]
STRINGS = ["", "x", "Ice", "Phase::Water", "é", "\0", "\ud800", "\x7f", "1 +", "1", "[1, 2]", '"', "{}", "0..1", "a, b"]
NUMBER_DTYPES = ["?", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f4", "f4", "f8", "c8", "c16"]
OTHER_DTYPES = ["g", "G", "S3", "U2", "V4", "M8[s]", "m8[ns]", "O"]
UNSIZED_DTYPES = ["S0", "V0", "T"]
FIELDS = ["position", "mass", "is_wet", "frame", "phase", "f0", "f1", "x", "0", "é", "a b"]


class Phase(enum.Enum):
    Ice = "cold"
    Steam = "hot"


class Count(enum.IntEnum):
    ONE = 1
    MANY = 2**40


@dataclasses.dataclass
class Grain:
    position: object
    mass: object
    is_wet: object


class Subclass(np.ndarray):
    pass


class Text(str):
    pass


class Number(float):
    pass


class Unreadable(list):
    def __iter__(self) -> Iterator[object]:
        raise ValueError("it cannot be read")


class Exported:
    """It has DLPack and nothing else, of version 1 or of before that."""

    def __init__(self, source: np.ndarray, is_old: bool) -> None:
        self.source = source
        self.is_old = is_old

    def __dlpack__(self, **options: object) -> object:
        if self.is_old and options.keys() - {"stream"}:
            raise TypeError("it takes no such option")
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self) -> object:
        return self.source.__dlpack_device__()


def holding_itself() -> object:
    items: list[object] = []
    items.append(items)
    return items


def nested(depth: int) -> object:
    value: object = 1.0
    for _ in range(depth):
        value = [value]
    return value


def released() -> object:
    view = memoryview(b"1234")
    view.release()
    return view


ODDITIES: list[Callable[[], object]] = [
    *(object, set, dict, list, tuple, bytearray, Unreadable, holding_itself, released),
    *(lambda it=it: it for it in (None, ..., int, len, Grain, Phase, np.float32, b"abcd", 1j, range(3), slice(2))),
    *(lambda it=it: it for it in (*Phase, *Count, Text("Ice"), Number(2.5), np.ma.masked, np.datetime64("NaT"))),
    *(lambda it=it: it for it in (decimal.Decimal("1.5"), fractions.Fraction(1, 3), fractions.Fraction(10**400))),
    *(lambda it=it: nested(it) for it in (5, 70, 99, 2000)),
    lambda: iter([1.0, 2.0, 3.0]),
    lambda: collections.deque([1.0, 2.0, 3.0]),
    lambda: array.array("f", [1, 2, 3]),
    lambda: (ctypes.c_float * 3)(1, 2, 3),
    lambda: ctypes.c_int(3),
    lambda: ctypes.c_void_p(),
    lambda: types.SimpleNamespace(__dlpack__=lambda **_: None),
    lambda: np.zeros((0, 2**31 - 1, 3), np.float32),
    lambda: np.zeros((2**40, 0), np.float32),
    lambda: np.zeros((0, 2**40), np.float32),
    lambda: np.zeros((1,) * 64, np.float32),
]


def any_dtype(random: Random, depth: int = 0) -> np.dtype:
    roll = random.random()
    if roll < 0.15 and depth < 2:
        names = random.choice([random.sample(FIELDS, random.randrange(4)), ["f0"], ["f0", "f1"]])
        fields = [(name, any_dtype(random, depth + 1), any_shape(random)[:2]) for name in names]
        return np.dtype(fields, align=random.random() < 0.5)
    others = OTHER_DTYPES if depth else OTHER_DTYPES + UNSIZED_DTYPES
    return np.dtype(random.choice(others if roll < 0.25 else NUMBER_DTYPES))


def any_shape(random: Random) -> tuple[int, ...]:
    rank = random.choice([0, 1, 1, 1, 2, 2, 3, 5])
    return tuple(random.choice([0, 1, 2, 2, 3, 3, 3, 4, 17 if rank < 3 else 1]) for _ in range(rank))


def leaves(records: np.ndarray) -> Iterator[np.ndarray]:
    """The arrays of numbers that make up an array, in the order of their fields' names."""
    if records.dtype.names is None:
        yield records
    for name in sorted(records.dtype.names or ()):
        yield from leaves(records[name])


def filled(random: Random, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Mostly 0 and 1, which are valid as anything. A few numbers may be extreme."""
    result = np.zeros(shape, dtype)
    for leaf in leaves(result):
        if leaf.dtype.kind in "biufcO" and leaf.size:
            leaf[...] = np.resize([random.randrange(2) for _ in range(13)], leaf.shape)
            if random.random() < 0.3:
                extreme = random.choice(FLOATS if leaf.dtype.kind in "fcO" else [-1, 2, 100, 2**31, -(2**63)])
                leaf.flat[random.randrange(leaf.size)] = np.array(extreme).astype(leaf.dtype)
    return result


def rearranged(random: Random, dtype: np.dtype) -> np.dtype:
    """The same numbers, perhaps in the other byte order, and with the fields in other places."""
    if dtype.names is None:
        return dtype.newbyteorder() if dtype.kind in "iufc" and random.random() < 0.3 else dtype
    names = random.sample(dtype.names, len(dtype.names))
    fields = [(name, rearranged(random, dtype[name].base), dtype[name].shape) for name in names]
    return np.dtype(fields, align=random.random() < 0.5)


def relocated(random: Random, source: np.ndarray) -> np.ndarray:
    """An equal array in a buffer of its own, which may be unaligned, and have gaps, and reversed or permuted axes."""
    if source.dtype.hasobject or source.dtype.kind == "T" or source.itemsize == 0:
        return source.copy()
    dtype = rearranged(random, source.dtype) if random.random() < 0.3 else source.dtype
    axes = list(reversed(range(source.ndim)))
    if random.random() < 0.25:
        random.shuffle(axes)
    strides = [0] * source.ndim
    offset = random.choice([0, 0, 0, 16, 1, 2, 4])
    span = dtype.itemsize
    for axis in axes:
        step = span + random.choice([0] * 12 + [1, span])
        span = step * max(source.shape[axis], 1)
        is_reversed = random.random() < 0.08
        strides[axis] = -step if is_reversed else step
        offset += span - step if is_reversed else 0
    result = np.ndarray(source.shape, dtype, bytearray(b"\xa5" * (offset + span + 64)), offset, strides)
    for target, leaf in zip(leaves(result), leaves(source), strict=True):
        target[...] = leaf
    return result


def exported(random: Random, source: np.ndarray) -> object:
    """Another kind of object over the same memory, or the array itself."""
    match random.randrange(16):
        case 0 if source.dtype.kind in "biufc" and source.dtype.isnative:
            return memoryview(source)
        case 1:
            return Exported(source, is_old=random.random() < 0.5)
        case 2:
            return source.view(random.choice([Subclass, np.recarray]))
        case 3:
            return as_strided(source, writeable=False) if source.dtype.kind in "biufc" else source
    return source


def any_array(random: Random) -> object:
    source = relocated(random, filled(random, any_shape(random), any_dtype(random)))
    match random.randrange(12):
        case 0:
            return np.broadcast_to(source, (3, *source.shape))
        case 1 if source.size and source.dtype.kind in "biufc":
            return as_strided(source, strides=[0] * source.ndim)
        case 2 if source.size:
            return source.flat[0]
        case 3 if source.dtype.kind in "biufc":
            return np.ma.masked_array(source, True)
    return exported(random, source)


def any_value(random: Random, depth: int = 0) -> object:
    def several() -> list[object]:
        return [any_value(random, depth + 1) for _ in range(random.randrange(5))]

    match random.randrange(12 if depth < 2 else 8):
        case 0 | 1:
            return random.choice([*INTEGERS, True, False])
        case 2 | 3:
            return random.choice(FLOATS)
        case 4:
            return random.choice(STRINGS)
        case 5:
            return random.choice(ODDITIES)()
        case 6 | 7:
            return any_array(random)
        case 8 | 9:
            return random.choice([list, tuple])(several())
        case 10:
            table = {random.choice([*FIELDS, 0, None, "\ud800"]): item for item in several()}
            return random.choice([dict, types.MappingProxyType, collections.OrderedDict])(table)
    return Grain(*(any_value(random, depth + 1) for _ in range(3)))


def as_lists(value: np.ndarray) -> object:
    """The lists, dicts and numbers that stand for an array."""
    if value.dtype.names is None:
        return value.tolist()
    if value.ndim:
        return [as_lists(item) for item in value]
    fields = {name: as_lists(value[name]) for name in value.dtype.names}
    return tuple(fields.values()) if "f0" in fields else fields


def damaged(random: Random, value: object) -> object:
    """The value with one part replaced, removed or repeated."""
    if not isinstance(value, list | tuple | dict) or not value or random.random() < 0.15:
        return any_value(random)
    parts = dict(value) if isinstance(value, dict) else dict(enumerate(value))
    key = random.choice(list(parts))
    match random.randrange(6):
        case 0:
            del parts[key]
        case 1:
            parts["extra"] = parts[key]
        case _:
            parts[key] = damaged(random, parts[key])
    return parts if isinstance(value, dict) else list(parts.values())
