"""The Numba peers of the twelve kinds, by family."""
