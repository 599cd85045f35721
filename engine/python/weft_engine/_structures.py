"""Grids, meshes, trees of boxes and sparse matrices as arguments."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._errors import invalid
from ._foreign import Array, as_ndarray
from ._generics import Inference
from ._operands import ArrayOperand, Loan, StructureOperand, convert, lend


@dataclass(frozen=True, eq=False)
class HashGrid:
    """For a kernel's `&HashGrid`: 2-D or 3-D points. Queries are fastest when `cell` is about their radius.

    With `period`, space wraps: it is one length, or one for each axis.
    """

    points: object
    cell: float
    period: float | Sequence[float] | None = None


@dataclass(frozen=True, eq=False)
class Mesh:
    """For a kernel's `&Mesh`: 3-D points, and three of their indices for each triangle."""

    points: object
    triangles: object


@dataclass(frozen=True, eq=False)
class Bvh:
    """For a kernel's `&Bvh`: the lower and the upper corners of 2-D or 3-D boxes."""

    lower: object
    upper: object


def lend_spatial(given: object, inference: Inference) -> StructureOperand:
    """It is built from copies, so the kernel may write the arrays that it was made from."""
    match given:
        case HashGrid(points, cell, period):
            try:
                numbers = [float(cell), *map(float, np.atleast_1d(np.inf if period is None else period))]
            except (TypeError, ValueError):
                raise invalid("a grid's `cell` and `period` must be numbers") from None
            return StructureOperand("hash_grid", [_points(points, inference)], numbers)
        case Mesh(points, triangles):
            return StructureOperand("mesh", [_points(points, inference), _indices(_rows(triangles), inference)], [])
        case Bvh(lower, upper):
            return StructureOperand("bvh", [_points(lower, inference), _points(upper, inference)], [])
    raise invalid(f"a `{type(given).__name__}` is no grid or mesh", "give a `weft.HashGrid`, `weft.Mesh` or `weft.Bvh`")


def compressed_rows(matrix: Any, is_written: bool) -> Any:
    """A SciPy matrix as rows whose columns rise. One that is to be written must be so already."""
    sparse = sys.modules.get("scipy.sparse")
    if sparse is None or not sparse.issparse(matrix) or matrix.ndim != 2:
        raise invalid(f"a `{type(matrix).__name__}` is no sparse matrix", "give one of `scipy.sparse`")
    if matrix.format in ("csr", "bsr") and matrix.has_canonical_format:
        return matrix
    if is_written:
        advice = "use the format `csr`, or `bsr` for blocks, and call its `sum_duplicates()`"
        raise invalid("the matrix cannot be written in place", advice)
    matrix = matrix.copy() if matrix.format == "bsr" else matrix.tocsr(copy=True)
    matrix.sum_duplicates()
    return matrix


def values_of(matrix: Any) -> Array:
    """Those of what `compressed_rows` gives. A block of one number is that number."""
    values: Array = matrix.data[: matrix.indptr[-1]]
    return values[:, 0, 0] if values.shape[1:] == (1, 1) else values


def lend_sparse(matrix: Any, values: Loan, inference: Inference) -> StructureOperand:
    pattern = [_indices(matrix.indptr, inference), _indices(matrix.indices[: matrix.indptr[-1]], inference)]
    width = matrix.shape[1] // (matrix.blocksize[1] if matrix.format == "bsr" else 1)
    return StructureOperand("sparse", [*pattern, values.operand], [width])


def _rows(given: object) -> Array:
    array = as_ndarray(given)
    if array is None or array.ndim != 2:
        raise invalid("a grid, a mesh or a `Bvh` is made from arrays of two axes", "give a row for each point")
    return array


def _points(given: object, inference: Inference) -> ArrayOperand:
    array = _rows(given)
    return lend(array, inference.layout(array.dtype, array.shape[1:]), copies=True).operand


def _indices(array: Array, inference: Inference) -> ArrayOperand:
    if array.dtype.kind not in "iu":
        raise invalid(f"indices are integers, and these are {array.dtype}")
    layout = inference.layout(np.dtype(np.int32), array.shape[1:])
    return lend(convert(array, layout), layout, copies=True).operand
