"""The lecture's first example: the Gibbs posterior over threshold rules."""

from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skpacbayes._audit.steps import AFFINE, INCREASING, ONE_HOT
from skpacbayes._utils import constraints
from skpacbayes._utils.constraints import check, given, interval, one_of
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.base import BaseCertifiedClassifier, RandomisedPredictorMixin
from skpacbayes.certificate import Averaged, Budget, Candidate, Fixed, Sample, Split
from skpacbayes.certificate.objective import Objective
from skpacbayes.certificate.sample import easiest
from skpacbayes.threshold import _rules
from skpacbayes.threshold._exact import solve_exactly
from skpacbayes.threshold._rules import RulePosterior, RulePrior, vote_shares
from skpacbayes.threshold._sampled import solve_by_sampling
from skpacbayes.threshold._sorted_columns import transpose_by_class

# The exact solver visits every pair of classes: here, about a second for each column.
_MAX_CLASSES = 10_000


class GibbsThresholdClassifier(RandomisedPredictorMixin, BaseCertifiedClassifier):
    r"""The Gibbs posterior over rules "if ``x[j] <= t`` then class a, else class b".

    The prior is uniform over features, pairs of distinct classes, and thresholds at
    the training rows. The posterior weighs a rule by :math:`\exp(-\lambda R_n)`, with
    :math:`R_n` its training error.

    With :math:`n` i.i.d. rows, :math:`d` features and :math:`c` classes, the single
    rule's error rate is at most the exact binomial bound for its errors out of
    :math:`n - 1`, at level :math:`\delta / (n d c (c - 1) + c)`. The randomised
    predictor has the PAC-Bayes-kl bound (Maurer, 2004), and the vote twice that.

    Parameters
    ----------
    lam : float or "auto", default="auto"
        Multiplies the training error rate. "auto" minimises the bound on the randomised
        predictor, and infinity keeps only the rules with fewest errors. Search ``n *
        [0.1, 0.3, 1, 3, 10]``, which is free unless ``hold_out`` is True.
    delta : float, default=0.05
        The chance that a certificate is false.
    predictor : {"single", "vote"}, default="single"
        Predict with one rule, or with the posterior's majority vote.
    hold_out : bool or "auto", default="auto"
        True learns from all folds but one, and counts the errors on that one, for a
        held-out bound. "auto" is False: every row trains and counts.
    cv : int, default=5
        The number of those folds. The one that looks easiest counts, at ``delta / cv``.
    prior_range : (float, float), default=None
        Spread the thresholds uniformly over this range instead. Choose it without
        looking at the rows. A fitted scaler in front then voids the certificates.
    increasing : bool, default=False
        Allow only rules whose class a comes before class b in ``classes_``.
    solver : {"exact", "metropolis"}, default="exact"
        Compute the posterior, or sample it by tempered sequential Monte Carlo.
    n_particles : int, default=2000
        The number of draws, for ``solver="metropolis"``.
    random_state : int, RandomState or None, default=None
        Seeds the folds, the sampler and the choice of one row from each group. The
        exact solver uses it only to thin a posterior of over 65,536 rules to that size.
    n_jobs : int, default=None
        The number of threads, over columns or islands of particles.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    feature_ : int
        The single rule's feature: the likeliest under the posterior.
    labels_ : ndarray of shape (2,)
        Its classes at or below ``threshold_``, and above: that feature's likeliest
        pair. If the threshold is the largest of the rows, both are the first class.
    threshold_ : float
        The posterior's median, given that feature and pair. With ``prior_range`` it is
        rounded, within the 45% and 55% quantiles, to a point that is cheap to certify.
    posterior_ : dict of ndarrays of shape (n_rules,)
        Each stored rule's "feature", "weight", and "left" and "right" positions in
        ``classes_``. Its threshold is uniform between "low" and "high".
    feature_importances_ : ndarray of shape (n_features,)
        The posterior's weight on each feature. They sum to 1.
    lam_ : float
        The inverse temperature used. The sampler stops at 64 times the number of rows.
    path_ : dict of ndarrays
        The "log_partition", "empirical_risk" and "bound" of the randomised predictor
        along "lam", on the rows that train it. The sampler adds
        "effective_sample_size" and "acceptance_rate".
    certificate_ : Certificate
        The bound on the error rate of :meth:`predict`.
    gibbs_certificate_ : Certificate
        The bound on the error rate of a rule drawn from ``posterior_``.
    class_certificates_ : dict
        Each class's bound on its own error rate. They hold jointly.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import GibbsThresholdClassifier
    >>> data = load_breast_cancer()
    >>> model = GibbsThresholdClassifier().fit(data.data, data.target)
    >>> print(data.feature_names[model.feature_], model.labels_)
    worst perimeter [1 0]
    >>> round(model.certificate_.bound, 2)
    0.15
    """

    _constraints: ClassVar[dict[str, constraints.Constraint]] = {
        "prior_range": constraints.INTERVAL,
        "increasing": constraints.FLAG,
        "solver": one_of("exact", "metropolis"),
    }

    def __init__(
        self,
        lam: float | str = "auto",
        *,
        delta: float = 0.05,
        predictor: str = "single",
        hold_out: bool | str = "auto",
        cv: int = 5,
        prior_range: tuple[float, float] | None = None,
        increasing: bool = False,
        solver: str = "exact",
        n_particles: int = 2000,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.lam = lam
        self.delta = delta
        self.predictor = predictor
        self.hold_out = hold_out
        self.cv = cv
        self.prior_range = prior_range
        self.increasing = increasing
        self.solver = solver
        self.n_particles = n_particles
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def feature_importances_(self) -> Array:
        """The posterior's weight on each feature."""
        check_is_fitted(self)
        rules = self.posterior_
        return np.bincount(rules["feature"], rules["weight"], self.n_features_in_)

    def predict(self, X: Matrix) -> Array:
        """Return the label of each row, by the certified predictor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        X = self.validate_features(X)
        if self._vote_ is None:
            return self.labels_[self._sides(X)]
        return self.classes_[vote_shares(self._vote_, X).argmax(axis=1)]

    def predict_proba(self, X: Matrix) -> Floats:
        """Return scores for the classes, of which the predicted one's is largest.

        The vote gives the posterior's weight on each class. The single rule gives the
        classes' training frequencies on the row's side of the threshold, with the
        predicted class raised to first place if need be. No certificate covers these.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Each row sums to 1.
        """
        X = self.validate_features(X)
        if self._vote_ is None:
            return self._frequencies_[self._sides(X)]
        return vote_shares(self._vote_, X)

    def propose(
        self, sample: Sample, budget: Budget, rng: Generator
    ) -> Iterable[Candidate]:
        """Return the single rule or the vote, and the randomised predictor."""
        split_rng, solver_rng = rng.spawn(2)
        self._holds_out_ = holds_out = bool(given(self.hold_out))
        self._at_rows_ = self.prior_range is None
        self._vote_: dict[str, Array] | None = None
        if len(self.classes_) == 1:
            return self._propose_one_class(sample.all_rows(split_rng), budget)

        split = self._choose_split(sample, budget, split_rng)
        features, budget = sample.on(split).X, split.share_of(budget)
        rows = split.prior if holds_out else split.counted
        X, y = features, sample.y
        if rows.size < y.size:
            X, y = X[rows], y[rows]
        posterior = self._solve(X, y, self.lam, budget.level, solver_rng)
        self.posterior_, self.lam_ = posterior.rules, posterior.lam
        self.path_ = posterior.path
        single = self._keep_single_rule(X, y)
        if self.predictor == "vote":
            self._vote_ = _rules.tabulate_vote(posterior.rules, len(self.classes_))

        candidate = partial(Candidate, {}, split, budget)
        if holds_out:
            counted = features[split.counted], sample.y[split.counted]
            mass = Averaged.of(self._row_losses(posterior, *counted), 0.0)
            return candidate(Fixed(), self.predictor), candidate(mass, "gibbs")
        losses = partial(self._row_losses, posterior, X, y)
        mass = Averaged(
            posterior.complexity, posterior.risk, losses, leave_one_out=self._at_rows_
        )
        if self.predictor == "vote":
            return candidate(mass, "vote"), candidate(mass, "gibbs")
        # The rule's frequencies come from the rows that count.
        return candidate(single, score_complexity=np.inf), candidate(mass, "gibbs")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # one rule names at most two classes
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.prior_range is not None:
            low, high = map(float, self.prior_range)
            check("The width of prior_range", high - low, interval(1e-100, 1e100))

    def _draw_classes(self, X: Matrix, shape: tuple[int, int], rng: Generator) -> Array:
        return _rules.draw_labels(self.posterior_, X, shape, rng)

    def _is_lam_free(self) -> bool:
        return not given(self.hold_out)

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        # What was fitted decides, even if parameters have been set since.
        if not getattr(self, "_at_rows_", self.prior_range is None):
            return frozenset()
        is_single = self.predictor == "single"
        if hasattr(self, "_vote_"):
            is_single = self._vote_ is None
        # A column for a level of the counted rows would sway a held-out posterior.
        holds_out = getattr(self, "_holds_out_", given(self.hold_out))
        is_union_bound = is_single and not (gibbs or holds_out)
        return frozenset([AFFINE, INCREASING, *[ONE_HOT] * is_union_bound])

    def _choose_split(self, sample: Sample, budget: Budget, rng: Generator) -> Split:
        if not self._holds_out_:
            return sample.all_rows(rng)
        if sample.n_units < 2:
            raise ValueError("hold_out=True needs two groups or more: one to train on.")
        folds, X, y = sample.folds(int(self.cv), rng), sample.X, sample.y
        guess = self._solve(X, y, "auto", budget.level, rng)
        return easiest(folds, self._row_losses(guess, X, y))

    def _prior(self, X: Matrix) -> RulePrior:
        low, high = map(float, (0, 0) if self.prior_range is None else self.prior_range)
        n_classes, increasing = len(self.classes_), bool(self.increasing)
        if n_classes > _MAX_CLASSES:
            raise ValueError(
                f"y has {n_classes:,} classes, and a threshold rule names two. Use "
                f"at most {_MAX_CLASSES:,} classes, or a regressor."
            )
        n_rows, n_features = X.shape
        return RulePrior(n_rows, n_features, n_classes, increasing, low, high)

    def _solve(
        self, X: Matrix, y: Indices, lam: Any, level: float, rng: Generator
    ) -> RulePosterior:
        prior, lam = self._prior(X), None if lam == "auto" else float(lam)
        objective = Objective(prior.n_charged, level, lam)
        effort = rng, self.n_jobs, self.verbose
        borders = np.append(0, np.cumsum(np.bincount(y, minlength=prior.n_classes)))
        columns = transpose_by_class(X, y)
        if self.solver == "exact":
            return solve_exactly(columns, borders, prior, objective, *effort)
        size = int(self.n_particles)
        return solve_by_sampling(columns, borders, prior, size, objective, *effort)

    def _row_losses(self, posterior: RulePosterior, X: Matrix, y: Indices) -> Floats:
        vote = self._vote_ or _rules.tabulate_vote(posterior.rules, len(self.classes_))
        return 1 - vote_shares(vote, X)[np.arange(y.size), y]

    def _keep_single_rule(self, X: Matrix, y: Indices) -> Fixed:
        """Set the rule's attributes, and return its mass in the union bound."""
        prior = self._prior(X)
        rule = _rules.median_rule(self.posterior_, prior)
        self.feature_, self.threshold_, left, right, code_length = rule
        sides = self._sides(X)
        # With no row above it, a one-hot column's level may be one that does not count.
        is_constant = prior.at_rows and not sides.any()
        labels = np.array([left, left if is_constant else right])
        self.labels_ = self.classes_[labels]
        self._frequencies_ = _side_frequencies(sides, y, labels, prior.n_classes)
        return Fixed(code_length, leave_one_out=prior.at_rows)

    def _propose_one_class(self, split: Split, budget: Budget) -> list[Candidate]:
        zero = np.zeros(1)
        self.posterior_ = _rules.make_rules(zero, zero, zero, zero, zero, np.ones(1))
        self.feature_, self.threshold_ = 0, 0.0
        self.labels_, self._frequencies_ = self.classes_[[0, 0]], np.ones((2, 1))
        self.lam_ = 0.0 if self.lam == "auto" else float(self.lam)
        self.path_ = dict.fromkeys(["lam", "log_partition", "empirical_risk"], zero)
        self.path_["bound"] = np.ones(1)
        reason = "The rows hold one class only. Fit on rows of every class."
        return [
            Candidate({}, split, budget, predictor=predictor, trivial_reason=reason)
            for predictor in (self.predictor, "gibbs")
        ]

    def _sides(self, X: Matrix) -> Indices:
        values = _rules.read_columns(X, [self.feature_])[:, 0]
        return (values > self.threshold_).astype(np.intp)


def _side_frequencies(
    sides: Indices, y: Indices, labels: Indices, n_classes: int
) -> Floats:
    """Return each side's class frequencies, with its own label strictly first."""
    counts = np.bincount(sides * n_classes + y, minlength=2 * n_classes).reshape(2, -1)
    for side, label in enumerate(labels):
        runner_up = np.delete(counts[side], label).max()
        counts[side, label] = max(counts[side, label], runner_up + 1)
    return counts / counts.sum(axis=1, keepdims=True)
