"""Linear algebra on small matrices, in loops that allocate nothing.

`vectors` has a vector in each column, and `first` to `end` is the range of columns to use. The
innermost loops run along that range, so that the compiler can take several columns at once.
"""

import numpy as np


def add_products(
    vector: np.ndarray, vectors: np.ndarray, first: int, end: int, out: np.ndarray
) -> None:
    """out_i += vectorᵀ x_i, for each column x_i."""
    for j in range(len(vector)):
        factor = vector[j]
        for i in range(first, end):
            out[i] += factor * vectors[j, i]


def add_quadratic_forms(
    matrix: np.ndarray, vectors: np.ndarray, first: int, end: int, out: np.ndarray
) -> None:
    """out_i += x_iᵀ A x_i, for a symmetric A."""
    for j in range(len(matrix)):
        for n in range(j + 1):
            factor = matrix[j, n] if n == j else 2 * matrix[j, n]
            for i in range(first, end):
                out[i] += factor * vectors[j, i] * vectors[n, i]


def add_outer_products(
    weights: np.ndarray, vectors: np.ndarray, first: int, end: int, out: np.ndarray
) -> None:
    """out += Σ_i weights_i x_i x_iᵀ, for a symmetric `out`."""
    for j in range(len(out)):
        for n in range(j + 1):
            total = out[j, n]
            for i in range(first, end):
                total += weights[i] * vectors[j, i] * vectors[n, i]
            out[j, n] = total
            out[n, j] = total


def times_column(matrix: np.ndarray, vectors: np.ndarray, i: int, out: np.ndarray) -> None:
    """out = A x_i."""
    for j in range(len(matrix)):
        total = 0.0
        for n in range(len(matrix)):
            total += matrix[j, n] * vectors[n, i]
        out[j] = total


def sandwich(outer: np.ndarray, inner: np.ndarray, room: np.ndarray) -> None:
    """inner ← outer × inner × outer, for symmetric matrices."""
    for j in range(len(outer)):
        for n in range(len(outer)):
            room[j, n] = dot(outer, j, inner, n, len(outer))
    for j in range(len(outer)):
        for n in range(j + 1):
            inner[j, n] = dot(room, j, outer, n, len(outer))
            inner[n, j] = inner[j, n]


def half_log_determinant(matrix: np.ndarray, scale: float, room: np.ndarray) -> float:
    """½ log det(I + scale × A), by Cholesky's factorisation."""
    total = 0.0
    for j in range(len(matrix)):
        for n in range(j):
            room[j, n] = (scale * matrix[j, n] - dot(room, j, room, n, n)) / room[n, n]
        room[j, j] = np.sqrt(1 + scale * matrix[j, j] - dot(room, j, room, j, j))
        total += np.log(room[j, j])
    return total


def dot(left: np.ndarray, j: int, right: np.ndarray, n: int, length: int) -> float:
    """The product of row j of `left` and row n of `right`, over their first entries."""
    total = 0.0
    for i in range(length):
        total += left[j, i] * right[n, i]
    return total


def clear(vector: np.ndarray, first: int, end: int) -> None:
    for i in range(first, end):
        vector[i] = 0.0


def clear_all(matrices: np.ndarray) -> None:
    for b in range(len(matrices)):
        for j in range(matrices.shape[1]):
            for n in range(matrices.shape[2]):
                matrices[b, j, n] = 0.0
