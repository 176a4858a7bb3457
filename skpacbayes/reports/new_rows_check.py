"""A test that new rows are drawn as the training rows were."""

from dataclasses import dataclass
from textwrap import fill

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.stats import ranksums
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from skpacbayes._utils import inputs
from skpacbayes._utils.columns import check_same_names, column_names, count_rows
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.tables import as_table
from skpacbayes._utils.typing import Floats, Matrix, Seed
from skpacbayes.certificate._text import WIDTH, figure
from skpacbayes.certificate.sample import split_rows

_LEVEL = 0.001
# Rows of each kind that are compared. More would find differences that do not matter.
_MOST_COMPARED, _FEWEST_COMPARED = 1000, 10
# The random signs that stand for a text, so that only equal texts are close.
_N_SIGNS = 16


@dataclass(frozen=True)
class NewRowsCheck:
    """What :func:`check_new_rows` found. Print it for the verdict.

    Attributes
    ----------
    pvalue : float
        The chance of so large a difference, were all rows independent and alike.
    are_farther : bool
        Whether new rows lie farther from the old ones than those do from each other.
    """

    pvalue: float
    are_farther: bool

    @property
    def passed(self) -> bool:
        """Whether ``pvalue`` is at least 0.001."""
        return self.pvalue >= _LEVEL

    def __repr__(self) -> str:
        if self.passed:
            verdict = "No alarm, which does not prove that the rows are alike"
        elif self.are_farther:
            verdict = (
                "ALARM: the training rows lie closer to each other than new rows do to "
                "them. Look for oversampling, jitter, a join, a row number or a shift. "
                "A certificate from these rows may be false"
            )
        else:
            verdict = (
                "ALARM: the new rows lie too close to the training rows. They may hold "
                "some of those, or come from a narrower population"
            )
        return fill(f"{verdict} (p = {figure(self.pvalue)}).", WIDTH)


def check_new_rows(
    X: Matrix, X_new: Matrix, groups: ArrayLike | None = None, random_state: Seed = 0
) -> NewRowsCheck:
    """Look for the mistakes that no fit can see, such as SMOTE, jitter or a join.

    Some random rows of ``X`` are set apart. If all rows are independent and alike,
    those and the new rows are equally far from the rest of ``X``, which a rank test
    checks. It raises a false alarm once in a thousand times, and needs no labels.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows that were given to ``fit``. They may hold texts and gaps.
    X_new : array-like of shape (n_new, n_features)
        Rows from deployment, one for each subject. Some 200 are enough.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row of ``X``, as in ``fit``.
    random_state : int, RandomState instance or None, default=0
        Seeds the split.

    Returns
    -------
    NewRowsCheck
        It has ``pvalue`` and ``passed``, and prints its verdict.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import check_new_rows
    >>> X, X_new = np.random.default_rng(0).normal(size=(2, 300, 5))
    >>> check_new_rows(X, X_new).passed
    True
    >>> check_new_rows(np.r_[X, X + 0.01], X_new).passed
    False
    """
    inputs.check_same_order(X=X, groups=groups)
    inputs.check_same_order(X_new=X_new)
    codes = inputs.encode_groups(groups, count_rows(X))
    n_units = count_rows(X) if codes is None else int(codes.max()) + 1
    if min(n_units // 4, count_rows(X_new)) < _FEWEST_COMPARED:
        raise ValueError("The check needs 40 rows or groups in X, and 10 in X_new.")
    if (names := column_names(X)) and (new_names := column_names(X_new)):
        check_same_names(new_names, names)
    old, new, rng = as_table(X), as_table(X_new), make_stream(random_state, n_units)
    if old.shape[1] != new.shape[1] or sparse.issparse(old) != sparse.issparse(new):
        raise ValueError("X_new must have the columns of X, and be as dense or sparse.")
    share = min(0.25, _MOST_COMPARED / n_units)
    rest, apart = split_rows(old.shape[0], 1 - share, codes, rng)
    parts = old[rest], old[apart], new[rng.permutation(new.shape[0])[:_MOST_COMPARED]]
    if sparse.issparse(old):
        table = sparse.vstack(parts, format="csr")
        table = MaxAbsScaler().fit(parts[0]).transform(table)
    else:
        table = _as_points(np.vstack(parts, dtype=np.float64), rest.size)
    search = NearestNeighbors(n_neighbors=1).fit(table[: rest.size])
    distances = search.kneighbors(table[rest.size :])[0][:, 0].round(5)
    # Ties only make this test more cautious, which suits discrete rows.
    statistic, pvalue = ranksums(*np.split(distances, [apart.size]))
    return NewRowsCheck(float(pvalue), bool(statistic < 0))


def _as_points(table: Floats, n_fitted: int) -> Floats:
    """Give every column a variance of about 1, as the first rows show it."""
    table[np.isinf(table)] = np.nan
    is_text = (table % 1 == 0.5) & (table > 2.0**32)  # as as_table writes its hashes
    columns = is_text[:n_fitted].any(axis=0)
    hashes = np.where(is_text, table, 0)[:, columns, None].astype(np.int64)
    signs = (hashes >> np.arange(_N_SIGNS) & 1) * 2 / _N_SIGNS**0.5
    table[is_text] = np.nan
    table[:, np.isnan(table[:n_fitted]).all(axis=0)] = 0.0
    numbers = StandardScaler().fit(table[:n_fitted]).transform(table)
    return np.hstack([np.nan_to_num(numbers), signs.reshape(len(table), -1)])
