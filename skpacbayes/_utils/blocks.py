"""Rows in blocks, which keep work arrays small and Ctrl-C quick."""

from collections.abc import Iterator

from skpacbayes._utils.kernel import stop_if_cancelled

# Numbers in a block: it stays in the processor's cache, and BLAS runs at speed.
CACHED_BLOCK = 2**18


def row_blocks(
    n_rows: int, width: float, size: float = CACHED_BLOCK, fewest: int = 1
) -> Iterator[slice]:
    """Cut rows into blocks of about ``size`` numbers, and at least ``fewest`` rows."""
    step = max(int(size // max(width, 1)), fewest)
    for start in range(0, n_rows, step):
        stop_if_cancelled()
        yield slice(start, start + step)
