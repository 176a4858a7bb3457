"""Priors, each written as a map of independent standard normal numbers.

The sampler moves those numbers. So it draws exactly from any prior, with or without a
density, and the same moves serve them all.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import chdtr, erfc, ndtr, softmax

from skpacbayes._utils.constraints import COUNT, POSITIVE, check, interval
from skpacbayes._utils.typing import Floats
from skpacbayes.stored import Stored


class Prior(Stored, ABC):
    """The law of ``transform(z)``, for a vector ``z`` of standard normal numbers.

    Inherit from it to write a prior of your own. Sampling works best if the map is
    continuous.

    Attributes
    ----------
    n_latent : int
        The length of ``z``.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.gibbs import Prior
    >>> class Sphere(Prior):
    ...     n_latent = 3
    ...
    ...     def transform(self, latent):
    ...         return latent / np.linalg.norm(latent, axis=1, keepdims=True)
    >>> Sphere().transform(np.array([[3.0, 0.0, 4.0]]))
    array([[0.6, 0. , 0.8]])
    """

    n_latent: int

    @abstractmethod
    def transform(self, latent: Floats) -> Floats:
        """Map each row on its own to a parameter.

        Parameters
        ----------
        latent : ndarray of shape (n_draws, n_latent)
            The normal numbers.

        Returns
        -------
        ndarray of shape (n_draws, ...)
            The parameters.
        """


class Gaussian(Prior):
    """A normal distribution.

    Parameters
    ----------
    mean : array-like
        The mean. Parameters have its shape, which may be that of a matrix.
    scale : float or array-like, default=1.0
        The standard deviation of each coordinate.
    covariance : array-like of shape (mean.size, mean.size), default=None
        The covariance before ``scale`` is applied. None is the identity.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.gibbs import Gaussian
    >>> Gaussian([0, 10], scale=2).transform(np.ones((1, 2)))
    array([[ 2., 12.]])
    """

    def __init__(
        self,
        mean: ArrayLike,
        scale: ArrayLike = 1.0,
        covariance: ArrayLike | None = None,
    ) -> None:
        self.mean, self.scale = _broadcast(mean=mean, scale=scale)
        if np.any(self.scale < 0):
            raise ValueError("scale must not be negative.")
        self.n_latent = self.mean.size
        self.root = None if covariance is None else _root(covariance, self.n_latent)

    def transform(self, latent: Floats) -> Floats:
        mixed = latent if self.root is None else latent @ self.root.T
        return self.mean + self.scale * mixed.reshape(-1, *self.mean.shape)


class UniformBox(Prior):
    """The uniform distribution on a box.

    Parameters
    ----------
    low, high : float or array-like
        Opposite corners. Parameters have the shape that they broadcast to.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.gibbs import UniformBox
    >>> UniformBox(0, [1, 10]).transform(np.zeros((1, 2)))
    array([[0.5, 5. ]])
    """

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = _broadcast(low=low, high=high)
        if np.any(self.low > self.high):
            raise ValueError("low must not exceed high.")
        self.n_latent = self.low.size

    def transform(self, latent: Floats) -> Floats:
        shares = ndtr(latent).reshape(-1, *self.low.shape)
        return np.minimum(self.low + shares * (self.high - self.low), self.high)


class UniformBall(Prior):
    """The uniform distribution on a Euclidean ball.

    Parameters
    ----------
    centre : array-like
        The centre. Parameters have its shape.
    radius : float, default=1.0
        The radius.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.gibbs import UniformBall
    >>> UniformBall([0, 0], radius=5).transform(np.array([[30.0, 40.0]]))
    array([[3., 4.]])
    """

    def __init__(self, centre: ArrayLike, radius: float = 1.0) -> None:
        check("radius", radius, POSITIVE)
        (self.centre,) = _broadcast(centre=centre)
        self.radius, self.n_latent = float(radius), self.centre.size

    def transform(self, latent: Floats) -> Floats:
        squares = np.sum(latent**2, axis=1, keepdims=True)
        radii = self.radius * chdtr(self.n_latent, squares) ** (1 / self.n_latent)
        offsets = latent * (radii / np.sqrt(np.maximum(squares, 1e-300)))
        return self.centre + offsets.reshape(-1, *self.centre.shape)


class SpikeAndUniform(Prior):
    """Independent coordinates that are 0, or else uniform on ``[-radius, radius]``.

    Parameters
    ----------
    dimension : int
        The number of coordinates.
    inclusion_probability : float, default=None
        The chance that a coordinate is not 0. None means ``1 / dimension``.
    radius : float, default=1.0
        The largest absolute value.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.gibbs import SpikeAndUniform
    >>> SpikeAndUniform(3, radius=2).transform(np.array([[0.5, -40.0, 40.0]]))
    array([[ 0., -2.,  2.]])
    """

    def __init__(
        self,
        dimension: int,
        inclusion_probability: float | None = None,
        radius: float = 1.0,
    ) -> None:
        check("dimension", dimension, COUNT)
        chance = interval(0, 1, "(]").or_one_of(None)
        check("inclusion_probability", inclusion_probability, chance)
        check("radius", radius, POSITIVE)
        self.n_latent, self.radius = int(dimension), float(radius)
        self.inclusion_probability = float(inclusion_probability or 1 / dimension)

    def transform(self, latent: Floats) -> Floats:
        tails = erfc(np.abs(latent) / np.sqrt(2)) / self.inclusion_probability
        return np.where(tails < 1, np.copysign(self.radius * (1 - tails), latent), 0.0)


class Mixture(Prior):
    """A mixture of priors, such as one shape at several scales.

    It adds at most ``-log(weight)`` nats to the complexity under its best component,
    which is the valid way to let the data choose a scale.

    Parameters
    ----------
    components : sequence of Prior or frozen scipy.stats distributions
        Priors on parameters of one shape.
    weights : array-like of shape (n_components,), default=None
        Their relative weights. None makes them equal.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes.gibbs import Gaussian, Mixture
    >>> prior = Mixture([Gaussian([0, 0], scale) for scale in (0.1, 1, 10)])
    >>> prior.transform(np.array([[1.0, 2.0, -3.0], [1.0, 2.0, 3.0]]))
    array([[ 0.1,  0.2],
           [10. , 20. ]])
    """

    def __init__(
        self, components: Sequence[Any], weights: ArrayLike | None = None
    ) -> None:
        self.components = [as_prior(component) for component in components]
        shapes = {c.transform(np.ones((1, c.n_latent))).shape for c in self.components}
        if len(shapes) != 1:
            raise ValueError("components must be one or more priors of the same shape.")
        self.shape = shapes.pop()[1:]
        size = len(self.components)
        (given,) = _broadcast(weights=np.ones(size) if weights is None else weights)
        if given.shape != (size,) or given.min() <= 0:
            raise ValueError("weights must hold a positive number for each component.")
        self.weights = given / given.sum()
        self.n_latent = 1 + max(component.n_latent for component in self.components)

    def transform(self, latent: Floats) -> Floats:
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], ndtr(latent[:, -1]))
        parameters = np.empty((len(latent), *self.shape))
        for k in np.unique(chosen):
            component, rows = self.components[k], chosen == k
            parameters[rows] = component.transform(latent[rows, : component.n_latent])
        return parameters


class _Quantiles(Prior):
    """Independent coordinates of a univariate SciPy distribution."""

    def __init__(self, frozen: Any) -> None:
        (medians,) = _broadcast(prior=frozen.ppf(0.5))
        self.frozen, self.shape, self.n_latent = frozen, medians.shape, medians.size

    def transform(self, latent: Floats) -> Floats:
        # Beyond 8, the level would round to 1 and its quantile be infinite.
        return self.frozen.ppf(ndtr(np.clip(latent, -8, 8)).reshape(-1, *self.shape))


class _Dirichlet(_Quantiles):
    def __init__(self, frozen: Any) -> None:
        super().__init__(stats.loggamma(frozen.alpha))

    def transform(self, latent: Floats) -> Floats:
        return softmax(super().transform(latent), axis=1)


class _Student(Prior):
    def __init__(self, frozen: Any) -> None:
        self.centre = frozen.loc
        self.normal = Gaussian(np.zeros_like(frozen.loc), covariance=frozen.shape)
        self.variance = _Quantiles(stats.invgamma(frozen.df / 2, scale=frozen.df / 2))
        self.n_latent = self.normal.n_latent + 1

    def transform(self, latent: Floats) -> Floats:
        spread = np.sqrt(self.variance.transform(latent[:, -1:]))
        return self.centre + spread * self.normal.transform(latent[:, :-1])


def as_prior(prior: Any) -> Prior:
    """Return a prior as it is, and translate a frozen SciPy distribution."""
    if isinstance(prior, Prior):
        return prior
    family = getattr(prior, "dist", None)
    if isinstance(family, stats.rv_continuous | stats.rv_discrete):
        return _Quantiles(prior)
    # SciPy does not export the classes of its frozen distributions.
    if isinstance(prior, type(stats.multivariate_normal())):
        return Gaussian(prior.mean, covariance=prior.cov)
    if isinstance(prior, type(stats.multivariate_t())):
        return _Student(prior)
    if isinstance(prior, type(stats.dirichlet([1, 1]))):
        return _Dirichlet(prior)
    raise TypeError(
        "prior must be a skpacbayes.gibbs.Prior, or a frozen scipy.stats distribution "
        "that is univariate, multivariate_normal, multivariate_t or dirichlet; got "
        f"{prior!r}. For any other, inherit from Prior and write its transform."
    )


def _broadcast(**named: ArrayLike) -> list[Floats]:
    """Return finite, non-empty arrays of one shape, with at least one axis."""
    arrays = [np.array(value, np.float64, ndmin=1) for value in named.values()]
    for name, array in zip(named, arrays, strict=True):
        if not (array.size and np.isfinite(array).all()):
            raise ValueError(f"{name} must hold one or more numbers, all finite.")
    try:
        return [array.copy() for array in np.broadcast_arrays(*arrays)]
    except ValueError:
        raise ValueError(f"The shapes of {' and '.join(named)} do not match.") from None


def _root(covariance: ArrayLike, size: int) -> Floats:
    (matrix,) = _broadcast(covariance=covariance)
    if matrix.shape == (size, size) and np.allclose(
        matrix, matrix.T, atol=1e-9 * np.abs(matrix).max()
    ):
        values, vectors = np.linalg.eigh(matrix)
        if values[0] >= -1e-9 * values[-1]:
            return vectors * np.sqrt(np.maximum(values, 0))
    raise ValueError(
        f"covariance must be symmetric, positive semi-definite and {size} x {size}."
    )
