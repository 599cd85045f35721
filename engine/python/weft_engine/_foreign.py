"""Anything with the buffer protocol or DLPack, as a NumPy array over the same memory."""

import sys
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import invalid

Array: TypeAlias = NDArray[Any]


def as_ndarray(value: Any) -> Array | None:
    """There is none if the object is no array. One that is, and cannot share its memory, is an error."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    try:
        if _is_tensor(value):
            return _from_tensor(value)
        try:
            view = memoryview(value)
        except (TypeError, BufferError):
            return _from_dlpack(value) if hasattr(value, "__dlpack__") else None
        return np.asarray(view)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        advice = "give an array in the host's memory, with a dtype that NumPy has"
        if getattr(value, "requires_grad", False):
            advice = "use `weft.torch.function` to have gradients, or `.detach()` to go without"
        raise invalid(f"the `{type(value).__name__}` does not share its memory: {cause}", advice) from cause


def note_write(value: object) -> None:
    """Lets PyTorch refuse a backward pass that needs the old contents."""
    if _is_tensor(value):
        sys.modules["torch"].autograd.graph.increment_version(value)


def _is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _from_tensor(tensor: Any) -> Array:
    # Unlike DLPack, this keeps the tensor's storage from being resized under the array.
    array: Array = tensor.numpy()
    # A `resize_` that PyTorch refuses has changed the shape all the same.
    span = array.nbytes
    if span and not array.flags.c_contiguous:
        span = array.itemsize + sum((n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True))
    held: Any = array.base
    if span and held.storage_offset() * array.itemsize + span > held.untyped_storage().nbytes():
        raise ValueError("its shape is larger than its storage")
    return array


class _Producer:
    """Stands between NumPy and an object with DLPack, to see which version of that they agree on."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.is_versioned = False

    def __dlpack__(self, **options: object) -> object:
        # What a kernel wrote to a copy would be lost.
        if "copy" in options:
            options["copy"] = False
        capsule = self.source.__dlpack__(**options)
        self.is_versioned = "dltensor_versioned" in repr(capsule)
        return capsule

    def __dlpack_device__(self) -> object:
        return self.source.__dlpack_device__()


def _from_dlpack(value: object) -> Array:
    producer: Any = _Producer(value)
    array: Array = np.from_dlpack(producer)
    if producer.is_versioned:
        return array
    # Before its version 1, DLPack is for writable memory only, and yet NumPy makes that read-only.
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
