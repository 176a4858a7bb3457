"""A ReLU network, with a bound on the error of the very network that predicts."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from skpacbayes._utils import calibration, constraints
from skpacbayes._utils.class_weights import CLASS_WEIGHT, ClassWeight, row_weights
from skpacbayes._utils.constraints import COUNT, check_memory, given
from skpacbayes._utils.scaling import Scaling
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.base._prior_rows import PriorRowsClassifier
from skpacbayes.certificate import Averaged, Budget, Candidate, Drawn, Sample, Split
from skpacbayes.certificate.objective import Objective
from skpacbayes.neural_network import _network as networks
from skpacbayes.neural_network._bound_descent import MOST_DIRECTIONS, PosteriorTrainer
from skpacbayes.neural_network._network import GaussianNetwork, Network, choose_classes
from skpacbayes.neural_network._network_prior import (
    data_free_prior,
    learn_prior,
    training_inputs,
)
from skpacbayes.neural_network._staged_draw import draw_in_stages
from skpacbayes.neural_network._training import TrainingRows, TrainingSettings

# With fewer, the estimate of the posterior's error would cost a visible part of delta.
_PASSES = 8
# Automatic epochs: a small sample gets the most, and a large one about so many row
# visits, since the number of steps matters more than the number of passes.
_AUTO_EPOCHS, _AUTO_ROW_VISITS = (10, 100), 3e6
_ONE_CLASS = "The network was trained on fewer than two classes. Fit on more rows."


class PACBayesMLPClassifier(PriorRowsClassifier):
    r"""A ReLU network, with a bound on the error of the very network that predicts.

    By default the network is trained on the prior rows, and has the exact binomial
    bound on the others. With ``hold_out=False``, a Gaussian posterior over the weights
    is trained by minimising its PAC-Bayes bound, and one network :math:`\theta` is
    drawn with a known density :math:`q`. For the prior :math:`\pi` and :math:`n` i.i.d.
    rows that it has not seen, with probability at least ``1 - delta``,

    .. math::

        \mathrm{kl}(R_n(\theta) \,\|\, R(\theta)) \le \frac{1}{n} \max\left(0,
        \log\frac{q(\theta)}{\pi(\theta)} + \log\frac{\xi(n)}{\delta}\right).

    No bound needs training to have converged.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The number of units in each hidden layer.
    prior_fraction : float in [0, 1), default=0.8
        The share of rows that train the prior and do not count in the bound. At 0 the
        prior is data-free: it is centred on random initial weights, and the bound pays
        for the choice of the features' units.
    hold_out : bool or "auto", default="auto"
        True predicts with the network at the prior's centre, which never sees the rows
        that count; False with a draw that learns from them. "auto" is True unless
        ``prior_fraction`` is 0.
    lam : float or "auto", default="auto"
        A held-out network minimises ``lam * mean cross-entropy + |weights|^2 / 2`` on
        its m rows, and "auto" is 2 m. Search ``m * [0.1, 0.3, 1, 3, 10]``, which costs
        ``delta / 5``. Otherwise the posterior minimises ``lam * error rate + KL``, and
        "auto" the bound. Search ``n * [0.3, 0.6, 1, 2, 3]``, which is free.
    delta : float in (0, 1), default=0.05
        The chance that a certificate is false.
    max_iter : int or "auto", default="auto"
        The number of epochs; there is no early stop. "auto" is 100, falling from 30,000
        rows to 10 at 300,000. The posterior has a share ``1 - prior_fraction`` of that
        number, and a draw up to five times as many as the posterior.
    batch_size : int or "auto", default="auto"
        The most rows in a batch. "auto" is from 32 to 256, by the size of the data.
    learning_rate_init : float or "auto", default="auto"
        Adam's first step for the prior's centre; it falls linearly to 0. Under a
        data-free prior, the posterior's step is 100 times this many of its standard
        deviations. Divergence raises ``ValueError``.
    class_weight : dict, "balanced" or None, default=None
        The weight of each label's rows in training. "balanced" gives every class the
        same total, by the rows that train each model. The certificates still count
        every error alike.
    random_state : int, RandomState instance or None, default=None
        Controls the split, the training and the draw.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the error of ``predict``.
    gibbs_certificate_ : Certificate
        The bound on the error of the randomised network of ``sample_predictions``.
    class_certificates_ : dict
        For each label, a bound on that class's own error. They hold jointly.
    coefs_ : list of ndarray of shape (fan_in, fan_out)
        The certified network's weights, for unscaled features. Two classes share one
        output.
    intercepts_ : list of ndarray of shape (fan_out,)
        Its biases.
    bound_curve_ : ndarray of shape (n_epochs,)
        An estimate of the bound after each epoch of the posterior and of any draw. It
        is a training diagnostic and **no certificate**.
    posterior_ : dict
        The arrays that define the Gaussian posterior.
    lam_ : float
        The value of ``lam`` with which the certified network ended its training.
    n_iter_ : int
        The value of ``max_iter`` that was used.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of features seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skpacbayes import PACBayesMLPClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = PACBayesMLPClassifier(random_state=0).fit(X, y)
    >>> model.certificate_.bound < 0.07
    True
    """

    _constraints: ClassVar[dict[str, constraints.Constraint]] = {
        "max_iter": COUNT.or_one_of("auto"),
        "batch_size": COUNT.or_one_of("auto"),
        "learning_rate_init": constraints.POSITIVE.or_one_of("auto"),
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        *,
        prior_fraction: float = 0.8,
        hold_out: bool | str = "auto",
        lam: float | str = "auto",
        delta: float = 0.05,
        max_iter: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate_init: float | str = "auto",
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        verbose: bool | int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.prior_fraction = prior_fraction
        self.hold_out = hold_out
        self.lam = lam
        self.delta = delta
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Matrix) -> Array:
        """Predict with the certified network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        X = self.validate_features(X)
        scores = Network(self.coefs_, self.intercepts_).scores(X)
        return self.classes_[choose_classes(scores, len(self.classes_))]

    def predict_proba(self, X: Matrix) -> Floats:
        """Return the softmax of the certified network's outputs.

        The certificate covers which class is likeliest, and not how likely it is.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        X = self.validate_features(X)
        scores = Network(self.coefs_, self.intercepts_).scores(X)
        if len(self.classes_) == 2:
            return expit(scores * (-1.0, 1.0))
        return calibration.softmax_rows(scores)

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return the posterior, and a learnt prior's centre or else a drawn network."""
        split_rng, prior_rng, training_rng, gibbs_rng, draw_rng = rng.spawn(5)
        split = sample.split(self.prior_fraction, split_rng)
        X, y, counted = sample.on(split).X, sample.y, split.counted
        settings, is_learnt = self._settings(split, *X.shape), self.prior_fraction > 0
        self.n_iter_, holds_out = settings.n_epochs, self._holds_out()
        # lam is the temperature of the network that predicts, and of no other.
        lam = constraints.finite_lam(self.lam)
        self.lam_ = lam if holds_out and lam is not None else 2.0 * split.prior.size
        if is_learnt:
            costs = self._costs(sample, split.prior)
            prior = learn_prior(X, y, costs, split, self.lam_, settings, prior_rng)
            n_epochs = math.ceil(settings.n_epochs * (1 - self.prior_fraction))
            settings = settings._replace(n_epochs=n_epochs, learning_rate=None)
        else:
            prior = data_free_prior(X, counted, settings, prior_rng)
        has_two = np.unique(y[split.prior] if is_learnt else y).size > 1
        candidate = partial(Candidate, trivial_reason=None if has_two else _ONE_CLASS)

        inputs = training_inputs(X, counted, prior.scaling)
        rows = TrainingRows(inputs, y[counted], self._costs(sample, counted))
        objective = Objective(counted.size, budget.level, None if holds_out else lam)
        trainer = PosteriorTrainer(rows, prior, settings, objective, training_rng)
        trainer.train(settings.n_epochs, not is_learnt, self.verbose)
        posterior, n_classes = trainer.posterior(), settings.n_classes
        # Plain containers and arrays, which any later version can unpickle.
        self.posterior_ = posterior._asdict()
        self.posterior_["scaling"] = prior.scaling._asdict()
        classes = posterior.draw_classes(X, counted, n_classes, _PASSES, gibbs_rng)
        errors = np.mean(classes != rows.y, axis=0)
        mass = Averaged.of(errors, trainer.kl() + prior.code_length, n_passes=_PASSES)
        yield candidate({}, split, budget, mass, "gibbs")

        if holds_out:
            centre = networks.to_network(prior.centres, prior.scaling, X.shape[1])
            yield candidate(centre._asdict(), split, budget)
        else:
            # A stage can save only some of the nats that are spent.
            n_stages = min(settings.n_epochs // 2, int(trainer.kl()))
            layers, nats = draw_in_stages(trainer, n_stages, self.verbose, draw_rng)
            draw = networks.to_network(layers, prior.scaling, X.shape[1])
            price = 0.0 if is_learnt else _calibrate(draw, X, y, counted)
            self.lam_, own = trainer.lam, Drawn(nats + prior.code_length)
            yield candidate(draw._asdict(), split, budget, own, score_complexity=price)
        self.bound_curve_ = objective.bound(*np.transpose(trainer.history))

    def _costs(self, sample: Sample, rows: Indices) -> Floats:
        own = None if sample.weights is None else sample.weights[rows]
        return row_weights(self.class_weight, self.classes_, sample.y[rows], own)

    def _draw_classes(
        self, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        scaling = Scaling(**self.posterior_["scaling"])
        posterior = GaussianNetwork(**self.posterior_)._replace(scaling=scaling)
        n_draws, n_models = shape
        if n_models == 1:
            scores = (posterior.draw_scores(X, rng) for _ in range(n_draws))
            return np.array([choose_classes(s, len(self.classes_)) for s in scores])
        rows = np.arange(X.shape[0])
        return posterior.draw_classes(X, rows, len(self.classes_), n_draws, rng)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for width in self._widths():
            constraints.check("Each of hidden_layer_sizes", width, COUNT)

    def _widths(self) -> tuple[int, ...]:
        sizes: Any = self.hidden_layer_sizes
        is_many = isinstance(sizes, Iterable) and not isinstance(sizes, str)
        return tuple(sizes) if is_many else (sizes,)

    def _count_epochs(self, split: Split) -> int:
        """A learnt prior may not even see how many rows the counted groups have."""
        n_rows: float = len(split.counted)
        if self.prior_fraction:
            n_rows = max(len(split.prior), 1) / self.prior_fraction
        automatic = np.clip(round(_AUTO_ROW_VISITS / n_rows), *_AUTO_EPOCHS)
        return int(given(self.max_iter) or automatic)

    def _settings(self, split: Split, n_rows: int, n_features: int) -> TrainingSettings:
        settings = TrainingSettings(
            tuple(map(int, self._widths())),
            len(self.classes_),
            self._count_epochs(split),
            given(self.batch_size),
            given(self.learning_rate_init),
            self.verbose,
        )
        check_memory(8.0 * n_rows * settings.n_classes, "Use fewer classes or rows.")
        shapes = networks.layer_shapes(n_features, settings.widths, settings.n_classes)
        check_memory(
            4.0 * n_rows * (sum(shapes[0]) + MOST_DIRECTIONS)
            + 32.0 * n_features * min(n_rows, MOST_DIRECTIONS)
            + 24.0 * settings.rows_per_batch(n_rows, n_features) * sum(map(sum, shapes))
            + 128.0 * sum(map(math.prod, shapes)),
            "Lower hidden_layer_sizes or batch_size, or fit on fewer rows or features.",
        )
        return settings


def _calibrate(draw: Network, X: Matrix, y: Indices, counted: Indices) -> float:
    """Scale the outputs, whose size the error rate leaves free; return the price."""
    rows = counted[: calibration.CALIBRATION_ROWS]
    factor = calibration.choose_scale(draw.scores(X[rows]).T, y[rows])
    draw.coefs_[-1] *= factor
    draw.intercepts_[-1] *= factor
    return math.log(calibration.LOGIT_SCALES.size)
