"""The Gaussian posterior in float64: its draws and its Monte Carlo error."""

from typing import Any, NamedTuple

import numpy as np

from skpacbayes._learners.network.network import (
    blocks,
    choose_classes,
    to_network,
    with_ones,
)
from skpacbayes._learners.scaling import Scaling, no_scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix


class Posterior(NamedTuple):
    """Independent normal weights, but for the first layer, which is rotated.

    There ``deviations[0]`` is along the orthonormal columns of ``basis``, and every
    direction orthogonal to them keeps the prior's spread, ``tail_deviation``.
    """

    scaling: Scaling
    basis: Floats
    means: list[Floats]
    deviations: list[Floats]
    tail_deviation: float

    def as_dict(self) -> dict[str, Any]:
        """Return plain containers and arrays, which any later version can unpickle."""
        return self._asdict() | {"scaling": self.scaling._asdict()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Posterior":
        """Undo ``as_dict``."""
        return cls(**fields)._replace(scaling=Scaling(**fields["scaling"]))

    def draw(self, rng: np.random.Generator) -> list[Floats]:
        """Return the layers of one network."""
        noises = [size * rng.standard_normal(size.shape) for size in self.deviations]
        tail = draw_tail(self.basis, noises[0].shape[1], rng)
        noises[0] = self.basis @ noises[0] + self.tail_deviation * tail
        return [mean + noise for mean, noise in zip(self.means, noises, strict=True)]

    def draw_scores(self, X: Matrix, rng: np.random.Generator) -> Floats:
        """Return the outputs of one fresh network.

        It reads scaled features, as ``draw_classes`` does. Folding a huge offset into
        the biases would round it into another network, which has no certificate.
        """
        n_inputs = self.scaling.columns.size
        network = to_network(self.draw(rng), no_scaling(n_inputs), n_inputs)
        parts = blocks(*X.shape)
        return np.vstack([network.scores(self.scaling.transform(X[p])) for p in parts])

    def draw_classes(
        self,
        X: Matrix,
        rows: Indices,
        n_classes: int,
        n_passes: int,
        rng: np.random.Generator,
    ) -> Array:
        """Show each row to ``n_passes`` fresh networks of its own; -1 is overflow.

        Given a layer's inputs, its pre-activations are independent and normal. So
        drawing them (local reparameterisation) has exactly the law of drawing all the
        weights anew for each row.
        """
        classes = np.empty((n_passes, len(rows)), np.min_scalar_type(-n_classes - 1))
        widest = max(X.shape[1], *(mean.shape[1] for mean in self.means))
        with np.errstate(over="ignore", invalid="ignore"):
            for block in blocks(len(rows), widest):
                first = self._first_layer(X[rows[block]])
                for drawn in classes[:, block]:
                    scores = self._sample_scores(*first, rng)
                    drawn[:] = choose_classes(scores, n_classes)
                    drawn[~np.isfinite(scores).all(axis=1)] = -1
        return classes

    def _first_layer(self, X: Matrix) -> tuple[Floats, Floats]:
        inputs = with_ones(self.scaling.transform(X))
        coordinates, tails = project(inputs, self.basis)
        variances = coordinates**2 @ self.deviations[0] ** 2
        variances += (self.tail_deviation * tails[:, None]) ** 2
        return inputs @ self.means[0], np.sqrt(variances)

    def _sample_scores(
        self, means: Floats, deviations: Floats, rng: np.random.Generator
    ) -> Floats:
        values = means + deviations * rng.standard_normal(means.shape)
        for mean, deviation in zip(self.means[1:], self.deviations[1:], strict=True):
            units = np.maximum(values, 0.0, out=values)
            values = units @ mean[:-1] + mean[-1]
            variances = np.square(units, out=units) @ deviation[:-1] ** 2
            variances += deviation[-1] ** 2
            values += np.sqrt(variances) * rng.standard_normal(values.shape)
        return values


def project(inputs: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Return each row's coordinates in the basis, and the length of what is left."""
    coordinates = inputs @ basis
    if len(basis) == basis.shape[1]:
        return coordinates, np.zeros(len(inputs))
    left = np.sum(inputs**2, axis=1) - np.sum(coordinates**2, axis=1)
    return coordinates, np.sqrt(np.maximum(left, 0.0))


def draw_tail(basis: Floats, n_units: int, rng: np.random.Generator) -> Floats:
    """Draw standard normal weights in the directions orthogonal to the basis."""
    noise = rng.standard_normal((len(basis), n_units))
    return noise - basis @ (basis.T @ noise)
