from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skpacbayes.threshold._sorted_columns import (
    LABEL_BITS,
    read_knots,
    sort_block,
    transpose_by_class,
)

VALUES = [-1e308, -1.0, -0.0, 0.0, 5e-324, 0.3, 0.1 + 0.2, 1e308]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    class_sizes=st.lists(
        st.sampled_from([0, 1, 2, 7, 150]), min_size=2, max_size=9
    ).filter(any),
    tied=st.booleans(),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_knots_list_every_row_in_order(class_sizes, tied, container):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    X = rng.choice(VALUES, (y.size, 18)) if tied else rng.normal(size=(y.size, 18))
    borders = np.cumsum([0, *class_sizes])
    block = sort_block(transpose_by_class(container(X), y), borders)
    values, tags, starts = read_knots(block, borders)
    for column, (start, stop) in zip(X.T, pairwise(starts), strict=True):
        counts, labels = np.divmod(tags[start:stop], 2**LABEL_BITS)
        rows = zip(
            np.repeat(values[start:stop], counts),
            np.repeat(labels, counts),
            strict=True,
        )
        assert list(rows) == sorted(zip(column, y, strict=True))
