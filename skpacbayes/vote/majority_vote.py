"""A weighted majority vote, with a bound on its error."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name

import skpacbayes.vote._bagging as bagging
import skpacbayes.vote._families as mixture
from skpacbayes import base
from skpacbayes._audit import user_models
from skpacbayes._utils import constraints
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.class_weights import CLASS_WEIGHT, ClassWeight
from skpacbayes._utils.constraints import check, check_memory, finite_lam, given, one_of
from skpacbayes._utils.inputs import check_raw_features
from skpacbayes._utils.typing import Array, Floats, Matrix, Seed
from skpacbayes.certificate import Averaged, Budget, Candidate, Fixed, Sample
from skpacbayes.certificate._rows import Rows
from skpacbayes.vote._bag_weights import choose_weights, count_errors, weigh_voters
from skpacbayes.vote._bagging import Recipe, Trainer
from skpacbayes.vote._folds import pick_fold
from skpacbayes.vote._frames import FrameMixin
from skpacbayes.vote._large_tables import LARGE, fit_for_size
from skpacbayes.vote._named import NamedVotersMixin
from skpacbayes.vote._training_rows import Table
from skpacbayes.vote.tree import USUAL_TREE_PARAMETERS, RandomTreeClassifier
from skpacbayes.wrappers._model_checks import check_model, input_tags_of

# The trees of each bound's forest, and the share of the rows in their bags. The
# first-order bound rewards only accurate voters, and the others also diverse ones.
_FOREST_OF_BOUND: dict[str, tuple[dict[str, Any], float]] = {
    "direct": ({"n_cuts": 4}, 0.9),
    "first_order": ({"n_cuts": 32, "feature_power": 2 / 3}, 0.5),
    "tandem": ({"n_cuts": 8}, 0.5),
    "c_bound": ({"n_cuts": 8}, 0.5),
}
# A bootstrap's share of distinct rows; out of bag, pairs need rows left in common.
_DIRECT_BAG, _OUT_OF_BAG_BAG = 0.63, 0.5
# A guessed lead of 0.2 in probability is lost about one time in four.
_GUESS_SHARPNESS = 6.0
# Enough to see a voter that is random or reads other rows, at little cost.
_N_CHECKED_ROWS = 400


class PACBayesMajorityVote(
    base.SampleWeightMixin,
    NamedVotersMixin,
    FrameMixin,
    base.LogProbaMixin,
    base.RandomisedPredictorMixin,
    base.BaseCertifiedClassifier,
):
    """A weighted vote of several kinds of model, with a bound on its error.

    With probability ``1 - delta`` over i.i.d. rows and the fit's own randomness, the
    error rate of ``predict`` on new data is at most ``certificate_.bound``.

    By default a forest, boosted trees, a linear model and a kernel machine learn
    from all folds but one. Metropolis moves sample the Gibbs posterior of their
    weights, from held-out probabilities for those rows. The bound counts the errors of
    the finished vote on the remaining fold. A frame may hold texts, categories and
    gaps.

    Parameters
    ----------
    estimator : classifier or "forest", default=None
        The model to fit on each bag, instead of the families. "forest" gives a plain
        forest of :class:`~skpacbayes.vote.RandomTreeClassifier`, as does None with any
        ``bound`` but "direct".
    estimators : list of classifiers, or of (name, classifier), default=None
        Different models to vote over, instead of ``estimator``. A named one's
        parameters are ``name__parameter``.
    families : "auto" or list of str, default="auto"
        Some of "forest", "extra_trees", "boosting", "linear" and "kernel". "auto" is
        all but "extra_trees", and on large tables a network too. One that cannot use
        the data is left out, and if all are, a forest votes.
    n_estimators : int or "auto", default="auto"
        The number of copies of ``estimator``, or of trees in the forests together.
        "auto" is 100, but the families have 32 trees, or 128 if those earn weight.
    bound : {"auto", "direct", "first_order", "tandem", "c_bound"}, default="auto"
        "direct" counts the vote's errors on a fold. The last three use each voter's
        errors outside its bag, and are far looser. They bound the vote by twice a
        voter's risk, by four times the risk that a pair errs together, or, for two
        classes, by the C-bound. "auto" is "direct", or "tandem" if ``hold_out=False``.
    hold_out : bool or "auto", default="auto"
        Whether ``predict`` never sees the rows that count, as under the direct bound.
        False lets it learn from all, for a PAC-Bayes bound. "auto" follows ``bound``.
    lam : float or "auto", default="auto"
        The inverse temperature of the Gibbs posterior; 0 gives equal weights. Under the
        direct bound it multiplies the held-out Brier score, "auto" is the number of
        training rows over twice the best voter's score, and a search is paid for. Out
        of bag it multiplies a voter's error rate, "auto" gives the lowest bound, and a
        search is free. Try ``[10, 100, 1000, 10_000]``.
    max_samples : float or "auto", default="auto"
        The share of the rows, or groups, in a bag, drawn without replacement. "auto" is
        0.5 out of bag. For "direct" it is 0.63 for a classifier as ``estimator``, 1 for
        ``estimators``, and 0.7 to 0.9 for the vote's own trees. The families' forests
        take at most 0.9.
    max_depth : int, default=None
        The greatest depth of the vote's own trees, boosted ones included.
    min_samples_split : int or float, default=2
        The fewest rows in a node of theirs that may be split, or their share.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, or their share. Boosted trees keep at least 4.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The features that a node of a forest tries. "auto" is their root, or for
        "first_order" their power 2/3.
    class_weight : dict or "balanced", default=None
        Favour some classes. It multiplies the families' probabilities; any other
        voter's bag keeps each row with a chance in proportion to it. Certificates stay
        unweighted: read ``class_certificates_``.
    cv : int or "auto", default="auto"
        The number of random folds, of which one counts. From 60,000 rows or groups,
        one split counts a fold's share. "auto" is 4, and there a falling share.
    delta : float, default=0.05
        The largest chance that the certificate is false.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds, the bags, the sampler, and any voter whose own seed is None.
    n_jobs : int, default=None
        The number of voters to fit at once.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the error rate of ``predict``. It is withheld if a voter has a
        frozen or prefit part, takes pairwise input, or is seen not to predict
        deterministically, row by row.
    gibbs_certificate_ : Certificate
        The bound for one voter drawn by its weight, as in ``sample_predictions``.
    class_certificates_ : dict
        For each label, a bound on that class's error rate. They hold jointly.
    estimators_ : list of classifiers
        The fitted voters; a family's is a :class:`~skpacbayes.vote.ScoringVoter`. A
        model whose bag held one class is a ``DummyClassifier``, and one from another
        library whose bag left a gap in the labels is inside a
        :class:`~skpacbayes.wrappers.RelabelledClassifier`.
    weights_ : ndarray of shape (n_voters,)
        Their weights, which sum to 1.
    families_ : tuple of str, or None
        Each voter's family. Those with less than 0.04 of the weight are dropped.
    lam_ : float or None
        The inverse temperature; None for the minimum of a second-order bound.
    feature_importances_ : ndarray of shape (n_features,)
        The voters' own importances, averaged by their weights, if they all have some.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skpacbayes import PACBayesMajorityVote
    >>> X, y = load_digits(return_X_y=True)
    >>> PACBayesMajorityVote(random_state=0).fit(X, y).certificate_.bound < 0.06
    True
    """

    _constraints: ClassVar[dict[str, constraints.Constraint]] = {
        **mixture.CONSTRAINTS,
        "bound": one_of("auto", *_FOREST_OF_BOUND),
        "class_weight": CLASS_WEIGHT,
        **USUAL_TREE_PARAMETERS,
        "max_samples": constraints.interval(0, 1, "(]").or_one_of("auto"),
    }

    families_: tuple[str, ...] | None
    _power_: float
    _class_weights_: Floats

    def __init__(
        self,
        estimator: Any = None,
        *,
        estimators: Sequence[Any] | None = None,
        families: Sequence[str] | str = "auto",
        n_estimators: int | str = "auto",
        bound: str = "auto",
        hold_out: bool | str = "auto",
        lam: float | str = "auto",
        max_samples: float | str = "auto",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_features: float | str | None = "auto",
        class_weight: ClassWeight = None,
        cv: int | str = "auto",
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.estimators = estimators
        self.families = families
        self.n_estimators = n_estimators
        self.bound = bound
        self.hold_out = hold_out
        self.lam = lam
        self.max_samples = max_samples
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.class_weight = class_weight
        self.cv = cv
        self.delta = delta
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Matrix) -> Array:
        """Return the label of highest ``predict_proba``; the first one in a tie.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the voters accept.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        best = [shares.argmax(axis=1) for shares in self._tally(X)]
        return self.classes_[np.concatenate(best)]

    def predict_proba(self, X: Matrix) -> Floats:
        """Return each class's probability, or its share of the weight.

        The families' probabilities are averaged and calibrated. Any other voter gives
        its whole weight to one class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the voters accept.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return np.concatenate(list(self._tally(X)))

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Fit the voters; return their weighted vote, and a random voter."""
        self._check_problem(sample.y.size)
        self.families_, lam = None, finite_lam(self.lam)
        method, recipe = self._method(), self._recipe()
        if sample.n_units == 1 or any(map(user_models.is_pairwise, self._models())):
            # Nothing can be held out.
            method, recipe = "first_order", recipe._replace(bag_fraction=1.0)
        if method == "direct":
            return self._propose_direct(sample, recipe, budget, rng)
        split = sample.all_rows(rng)
        trainer = Trainer.of(sample.on(split), self, self._own_trees_)
        rows, counted = np.arange(sample.y.size), split.counted
        self.estimators_, votes = trainer.fit(recipe, rows, counted, rng, "Voters")
        errors = count_errors(method, votes, sample.y[counted], len(self.classes_))
        self.weights_, self.lam_ = choose_weights(errors, lam, budget.level)
        mass = replace(errors, weights=self.weights_)
        return [Candidate({}, split, budget, mass, kind) for kind in ("vote", "gibbs")]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = input_tags_of(self._models())
        tags.classifier_tags.multi_class = self.bound != "c_bound"
        return tags

    def _tally(self, X: Matrix) -> Iterator[Floats]:
        X = self.validate_features(X)
        if self.families_:
            settings = self.weights_, self._power_, self._class_weights_
            for rows in row_blocks(X.shape[0], len(self.classes_)):
                block = X[rows]
                shares = (voter._shares(block) for voter in self.estimators_)
                yield mixture.mix(shares, *settings)
            return
        used = np.flatnonzero(self.weights_)
        vote = [self.estimators_[k] for k in used], self.weights_[used]
        yield from bagging.tally_blocks(*vote, X, self.classes_, self._own_trees_)

    def _models(self) -> list[Any]:
        """Return the different models that vote."""
        if self.estimators is None:
            return [RandomTreeClassifier() if self._is_built_in() else self.estimator]
        return [m[-1] if isinstance(m, tuple) else m for m in self.estimators]

    def _is_built_in(self) -> bool:
        """Whether the user gave no model."""
        return self.estimators is None and isinstance(self.estimator, str | None)

    def _method(self) -> str:
        if self.bound != "auto":
            return self.bound
        return "direct" if self.hold_out else "tandem"

    def _has_families(self) -> bool:
        no_model = self.estimator is None and self.estimators is None
        return no_model and self._method() == "direct"

    def _size(self) -> int:
        return int(given(self.n_estimators) or (32 if self._has_families() else 100))

    def _is_lam_free(self) -> bool:
        return self._method() != "direct"  # there lam trains the held-out vote

    def _tree_parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in USUAL_TREE_PARAMETERS}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if given(self.hold_out) not in (None, self._method() == "direct"):
            raise ValueError(
                f"hold_out={self.hold_out} contradicts bound={self.bound!r}: only "
                '"direct" holds rows out. Leave one of the two at "auto".'
            )
        name = "estimator" if self.estimators is None else "Each of estimators"
        if self.estimators is not None:
            if self.estimator is not None:
                raise ValueError("Give estimator or estimators, not both.")
            if not (isinstance(self.estimators, list | tuple) and self.estimators):
                raise ValueError("estimators must be a non-empty list of classifiers.")
            self._check_names()
        if isinstance(self.estimator, str):
            check("estimator, if no classifier,", self.estimator, one_of("forest"))
        if not (self._has_families() or isinstance(self.families, str)):
            raise ValueError(
                'families needs bound="direct", and no estimator or estimators.'
            )
        defaults = vars(RandomTreeClassifier())
        for key, value in self._tree_parameters().items():
            if value != defaults[key] and not self._is_built_in():
                raise ValueError(
                    f"{key} is for the vote's own trees. Set it on the model instead."
                )
        for model in self._models():
            check_model(name, model)
            if user_models.tags_of(model).estimator_type == "regressor":
                raise ValueError(f"{name} must be a classifier; got {model!r}.")

    def _convert_features(self, X: Matrix, *, reset: bool) -> Matrix:
        if reset:
            # A subclass of the tree may do anything, so it is fitted like any model.
            is_tree = type(self._models()[0]) is RandomTreeClassifier
            self._own_trees_ = is_tree and self.estimators is None
        if self._own_trees_:
            return super()._convert_features(X, reset=reset)
        return check_raw_features(self, X, reset=reset)

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        has_own_trees = getattr(self, "_own_trees_", self._is_built_in())
        return super()._invariances(gibbs) if has_own_trees else frozenset()

    def _draw_classes(
        self, X: Matrix, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        drawn = rng.choice(self.weights_.size, shape, p=self.weights_)
        used, places = np.unique(drawn, return_inverse=True)
        votes = self._votes([self.estimators_[k] for k in used], X)
        return np.take_along_axis(votes, places.reshape(shape), axis=0)

    def _votes(self, voters: Sequence[Any], X: Matrix) -> Array:
        if self.families_:
            shares = (voter._shares(X) * self._class_weights_ for voter in voters)
            return np.array([share.argmax(axis=1) for share in shares])
        return bagging.collect_votes(voters, X, self.classes_, self._own_trees_)

    def _check_problem(self, n_rows: int) -> None:
        if self.bound == "c_bound" and len(self.classes_) > 2:
            raise ValueError(
                'Only binary classification is supported with bound="c_bound". Use '
                '"direct" or "tandem".'
            )
        n_voters = len(self.estimators or ()) or self._size()
        n_bytes = n_voters * (1000 + 8 * n_rows)  # votes, and trees of a modest size
        if self._method() != "first_order" and not self._has_families():
            n_bytes += 64 * n_voters**2
        check_memory(n_bytes, "Lower n_estimators.")
        if self._has_families():  # arrays of probabilities: twenty, or 3 if large
            n_bytes = max(160 * min(n_rows, LARGE), 24 * n_rows)
            check_memory(n_bytes * len(self.classes_), 'Set estimator="forest".')
        elif self._method() == "direct":  # each class's votes
            check_memory(8 * n_rows * len(self.classes_), "Use fewer classes or rows.")

    def _propose_direct(
        self, sample: Sample, recipe: Recipe, budget: Budget, rng: np.random.Generator
    ) -> list[Candidate]:
        """Pick a fold, and learn the whole vote from the other rows."""
        fold, rng = pick_fold(sample, self.cv, self._guess_losses, rng)
        local, lam = sample.on(fold), finite_lam(self.lam)
        table = Table(self._trainer(local), np.sort(fold.prior)).weighted_rows()
        if self._has_families():
            table, families = fit_for_size(table, self._family_settings(), rng)
            model, held_out = mixture.weigh_families(table, families, lam, rng)
            model |= mixture.calibrate_mixture(table, held_out)
        else:
            model = weigh_voters(table, recipe, lam, rng)
        X, budget = take_rows(local.X, fold.counted), fold.share_of(budget)
        votes = self._trial(model)._votes(model["estimators_"], X)
        losses = np.einsum("i,ij", model["weights_"], votes != sample.y[fold.counted])
        # The weights saw none of these rows, so they are their own prior.
        mass = Averaged.of(np.minimum(losses, 1.0), 0.0)
        return [
            Candidate(model, fold, budget, Fixed(), "vote"),
            Candidate({}, fold, budget, mass, "gibbs"),
        ]

    def _guess_losses(
        self, sample: Sample, bag: float, rng: np.random.Generator
    ) -> Floats:
        """Guess each row's chance of an error, by a small vote on all the rows."""
        trainer, rows = self._trainer(sample), np.arange(sample.y.size)
        if self._has_families():
            table = Table(trainer, rows)
            shares = mixture.guess_targets(table, self._family_settings(), bag, rng)
        else:
            models = list(self._recipe().templates)
            if self.estimators is not None:
                models *= 2
            elif not self._own_trees_:  # which are quick enough to grow them all
                models = models[: math.ceil(len(models) / 4)]
            votes = trainer.fit(Recipe(models, bag), rows, rows, rng, "Folds")[1]
            counts = bagging.count_ballots(votes, len(trainer.classes))
            shares = counts / (counts.sum(axis=1, keepdims=True) + 1)
        own = shares[rows, trainer.labels]
        shares[rows, trainer.labels] = 0
        return expit(_GUESS_SHARPNESS * (shares.max(axis=1) - own))

    def _family_settings(self) -> mixture.FamilySettings:
        trees = self._size(), self._tree_parameters(), given(self.max_samples)
        names = given(self.families) or mixture.USUAL_FAMILIES
        are_auto = self.n_estimators == "auto", self.families == "auto"
        return mixture.FamilySettings(names, *trees, *are_auto)

    def _trainer(self, sample: Sample) -> Trainer:
        """Return the direct bound's trainer. Families lay out their own columns."""
        return Trainer.of(sample, self, self._own_trees_ and not self._has_families())

    def _recipe(self) -> Recipe:
        """Return the voters of a vote without families."""
        direct, models = self._method() == "direct", self._models()
        if self.estimators is not None:
            bag = 1.0 if direct else _OUT_OF_BAG_BAG
        elif self._is_built_in():
            kind, bag = _FOREST_OF_BOUND[self._method()]
            tree = RandomTreeClassifier(**kind, **self._tree_parameters())
            models = [tree] * self._size()
        else:
            models *= self._size()
            bag = _DIRECT_BAG if direct else _OUT_OF_BAG_BAG
        return Recipe(models, given(self.max_samples) or bag)

    def _find_fault(self, sample: Sample, counted: Rows) -> str | None:
        if self._own_trees_:
            return None
        for model in self._models():
            if reason := user_models.find_leak(model, sample.groups is not None):
                return reason
        X, rows = sample.X, counted.positions[:_N_CHECKED_ROWS]
        voters = list(itertools.compress(self.estimators_, self.weights_))

        def votes(X: Matrix) -> Array:
            return self._votes(voters, X).T

        return user_models.find_batch_effect(votes, X, rows, votes(take_rows(X, rows)))
