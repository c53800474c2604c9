"""What every ranker does: check, fit, predict and save."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.special
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._support import limits
from .._support.checks import check_count
from .._support.devices import Device, network_device, pick_device
from .._support.names import as_text, index_of
from ..encoders.maps import Matrix
from ..feedback import Feedback
from ..feedback.items import Items
from ..feedback.sheets import Sheet
from ..fitting import default
from ..fitting.annotators import Annotators
from ..fitting.problem import Problem
from ..methods import build
from ..metrics import top_labels
from ..training import named
from . import inputs, migration, storage
from .decisions import FitSummary, decide
from .encoding import Encoding, raw_items

MAX_WEIGHTS = 500_000_000
MAX_KERNEL_FEATURES = 100_000


def has_probabilities(model: "Ranker") -> bool:
    """For ``available_if``."""
    if model.method != "auto":
        raise AttributeError("Only method='auto' gives probabilities; the others only rank.")
    return True


@dataclass(eq=False, repr=False)
class Ranker(BaseEstimator):
    """A scorer of labels, learned from weak labels."""

    method: str = "auto"
    _: KW_ONLY
    label_names: Iterable[object] | None = None
    prior: object = field(default=None, init=False)  # These two are parameters only with tags.
    propensity: object = field(default=None, init=False)
    l2: float | None = None
    kernel: str = "auto"
    max_iter: int | None = None
    top_k: int | None = None
    device: Device = None
    random_state: int | np.random.Generator | np.random.RandomState | None = None

    _stored_as: ClassVar[str]
    _methods: ClassVar[Sequence[str]]
    _annotators: Annotators | None = field(default=None, init=False)
    _encoding: Encoding | None = field(default=None, init=False)
    _summary: FitSummary | None = field(default=None, init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_scorer")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migration.unpickled(state))

    def _rng(self) -> np.random.Generator:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        return np.random.default_rng(seed)

    def _check_parameters(self) -> None:
        if self.method != "auto" and self.method not in self._methods:
            names = ", ".join(self._methods)
            raise ValueError(f"method must be auto, {names}; not {self.method!r}.")
        if self.kernel not in ("auto", "linear", "gaussian"):
            raise ValueError(f"kernel must be auto, linear or gaussian; not {self.kernel!r}.")
        if self.l2 is not None and not (isinstance(self.l2, Real) and 0 < self.l2 < np.inf):
            raise ValueError(f"l2 must be a positive number, or None to choose it: {self.l2!r}.")
        for name in ("max_iter", "top_k"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, 1)

    def _problem(self, X: Matrix, q: int, kernel: str) -> Problem:
        """Check the sizes, before any work is done."""
        check_count(q, "The number of labels", 2, limits.LABELS)
        limits.check("X", X.shape[1], limits.FEATURES, "features", "Select or hash them.")
        used = X.shape[1]
        if not isinstance(X, np.ndarray):  # Where most columns are empty, those cost nothing.
            used = min(used, 2 * len(np.unique(X.indices)))
        limits.check("fit", used * q, MAX_WEIGHTS, "weights (features times labels)")
        if kernel == "gaussian":
            limits.check("X", used, MAX_KERNEL_FEATURES, "features", "Use kernel='linear'.")
        device = pick_device(self.device)
        return Problem(X, q, kernel, self.l2, self.max_iter, device, self._rng())

    def _fit(
        self,
        X: object,
        feedback: Feedback,
        base: np.ndarray | None = None,
        kernel: str | None = None,
    ) -> None:
        """Learn from answers and base scores in X's order. An error leaves an earlier fit alone."""
        self._check_parameters()
        matrix = inputs.feature_matrix(X)
        if feedback.tagging:
            limits.check_labels("tags", *feedback.shape)
        problem = self._problem(matrix, feedback.n_labels, kernel or self.kernel)
        prior = inputs.stated(self.prior, "prior", feedback)
        propensity = inputs.stated(self.propensity, "propensity", feedback)
        if prior is not None and propensity is not None:
            raise ValueError("Give prior or propensity, not both: each follows from the other.")
        for name, value in ("propensity", propensity), ("base_scores", base):
            if value is not None and self.method != "auto":
                raise ValueError(f"Only method='auto' takes {name}; {self.method} does not.")
        if prior is not None:
            inputs.warn_of_low_prior(prior.numpy(), feedback)

        # The caller may have turned gradients off, or half precision on.
        with torch.inference_mode(False), torch.autocast(problem.device.type, enabled=False):
            if self.method == "auto":
                fitted, annotators, frequency = default.fit(
                    problem, feedback, prior, base, propensity
                )
            else:
                data = named.supervision(self.method, feedback, prior, problem.rng)
                fitted = named.train_named(problem, build(self.method, data))
                annotators = None
                frequency = np.empty(0) if data.prior is None else data.prior.numpy().copy()

        validate_data(self, _columns(X, matrix), skip_check_array=True)
        self._scorer = fitted.scorer
        self._annotators = annotators
        self._summary = FitSummary.of(self._scorer, matrix, base, feedback) if annotators else None
        self.label_names_ = feedback.names
        self.l2_ = fitted.l2
        self.kernel_ = fitted.scorer.map.kernel
        self.__dict__.pop("prior_", None)
        if len(frequency):
            self.prior_ = frequency

    def _scoring(
        self, X: object, base_scores: ArrayLike | None, feedback: Feedback | None = None
    ) -> tuple[Items, Callable[[Any], np.ndarray]]:
        """The items of ``X``, and a function that gives the scores of some rows, or of ``...``."""
        check_is_fitted(self)
        base = None
        if (encoding := self._encoding) is None:
            items = inputs.items_of(X, feedback)
            matrix = items.matrix
            is_blank = np.zeros(items.n, bool)
        else:
            raw = raw_items(X)
            items = Items(len(raw), index_of(X), raw)
            is_blank = np.array([not as_text(item) and encoding.reads_texts for item in raw], bool)
            filled = ["?" if blank else item for item, blank in zip(raw, is_blank, strict=True)]
            X = features = encoding.features(filled, network_device(self.device))
            matrix = inputs.feature_matrix(features)
            base = encoding.name_scores(features)
        validate_data(self, _columns(X, matrix), reset=False, skip_check_array=True)
        if (base_scores is not None) != self._takes_base_scores:
            was = "with" if base_scores is None else "without"
            raise ValueError(
                f"The model was fitted {was} base_scores, and must be used {was} them."
            )
        if base_scores is not None:
            base = inputs.score_matrix(base_scores, "base_scores", items, self.label_names_)

        def scores(rows: Any) -> np.ndarray:
            limits.check_labels("X", len(is_blank[rows]), len(self.label_names_))
            part = matrix if rows is ... else matrix[rows]
            found = self._scorer(part, None if base is None else base[rows])
            if self.method == "auto" and is_blank.any():
                found[is_blank[rows]] = scipy.special.logit(self.prior_.clip(1e-9, 1 - 1e-9))
            return found

        return items, scores

    @property
    def _takes_base_scores(self) -> bool:
        has_own = self._encoding is not None and self._encoding.names is not None
        return self._scorer.base_weight is not None and not has_own

    def decision_function(self, X: object, *, base_scores: ArrayLike | None = None) -> np.ndarray:
        """Scores of shape (n, q). Within a row, a higher score means a more relevant label.

        Here and in every other method, ``base_scores`` is for a model that was fitted with them,
        and a blank text gets the labels' frequencies.
        """
        return self._scoring(X, base_scores)[1](...)

    @available_if(has_probabilities)
    def predict_proba(self, X: object, *, base_scores: ArrayLike | None = None) -> np.ndarray:
        """The chance that each label is relevant, of shape (n, q). Only for ``method="auto"``.

        From a few dozen examples or fewer, these mostly reflect the method's assumptions.
        """
        return scipy.special.expit(self.decision_function(X, base_scores=base_scores))

    def predict(
        self,
        X: object,
        *,
        aim: str | None = None,
        recall: float | None = None,
        precision: float | None = None,
        base_scores: ArrayLike | None = None,
    ) -> np.ndarray:
        """The predicted labels as 0/1, of shape (n, q). See :doc:`/book/project`.

        Thresholds are fixed by ``fit``, so a row's labels never depend on the other rows.

        Parameters
        ----------
        aim
            The best expected F1 is sought: ``"micro-f1"`` of all rows and labels at once,
            ``"macro-f1"`` of each label, or ``"f1"`` of each row. ``"hamming"`` gives the labels
            that are more likely than not. The default is ``"micro-f1"``, or each row's ``top_k``
            labels if that is set. A named method has no probabilities, and gives the best label.
        recall, precision
            In place of an aim: the share that the model should expect, over all labels. It warns if
            that is out of its reach.
        """
        scores = self.decision_function(X, base_scores=base_scores)
        return self._given(scores, aim, recall, precision).astype(np.int8)

    def predict_labels(
        self, X: object, *, base_scores: ArrayLike | None = None, **rule: Any
    ) -> list[list[str]]:
        """For each row, the names of the labels that :meth:`predict` gives, the best first.

        ``rule`` is its ``aim``, ``recall`` or ``precision``.
        """
        scores = self.decision_function(X, base_scores=base_scores)
        names = np.array(self.label_names_, object)
        rows = zip(scores, self._given(scores, **rule), strict=True)
        return [names[given][np.argsort(-f[given], kind="stable")].tolist() for f, given in rows]

    def _given(
        self,
        scores: np.ndarray,
        aim: str | None = None,
        recall: float | None = None,
        precision: float | None = None,
    ) -> np.ndarray:
        is_plain = aim in (None, "hamming") and recall is None and precision is None
        if is_plain and (self.top_k or self.method != "auto"):
            return top_labels(torch.from_numpy(scores), self.top_k or 1).numpy() > 0
        if self.method != "auto":
            raise ValueError("Only method='auto' takes an aim, a recall or a precision.")
        return decide(scores, self._summary, aim, recall, precision)

    def _forecast(
        self, X: object, base_scores: ArrayLike | None, rule: dict[str, Any]
    ) -> tuple[Items, np.ndarray, np.ndarray]:
        """The items, their probabilities, and the flags of the labels that are given."""
        items, scoring = self._scoring(X, base_scores)
        scores = scoring(...)
        return items, scipy.special.expit(scores), self._given(scores, **rule)

    def rank_labels(
        self, X: object, k: int | None = None, *, base_scores: ArrayLike | None = None
    ) -> list[list[str]]:
        """For each row, the names of its ``k`` best labels, or of all, the best first."""
        if k is not None:
            check_count(k, "k", 1)
        order = np.argsort(-self.decision_function(X, base_scores=base_scores), kind="stable")
        return np.array(self.label_names_, object)[order[:, :k]].tolist()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for :func:`~pro_companion.load_model`, all of it or nothing."""
        check_is_fitted(self)
        storage.save(self, path)

    def _learned(self) -> Annotators:
        check_is_fitted(self)
        if self._annotators is None:
            raise AttributeError("Only method='auto' learns about the people.")
        return self._annotators

    @property
    def classes_(self) -> np.ndarray:
        """The number of each label."""
        return np.arange(len(self.label_names_))

    @property
    def annotators_(self) -> pd.DataFrame:
        """A row for each annotator, with the rates that were learned for them.

        ``reliability`` is 1 for someone who never errs, and 0 for someone who clicks at random.
        The rates are defined in :doc:`/book/one-model`.
        """
        return Sheet(self._learned().table())

    @property
    def propensity_(self) -> np.ndarray:
        """For each label, the chance that it is tagged when relevant; NaN if there were no tags."""
        annotators = self._learned()
        return np.where(annotators.tagging, annotators.rates.propensity.numpy(), np.nan)

    @property
    def comparison_model_(self) -> str:
        """``"bradley-terry"`` if the comparisons showed degrees of relevance, else ``"binary"``."""
        return "bradley-terry" if self._learned().is_graded else "binary"

    @property
    def coef_(self) -> np.ndarray:
        """Of shape (q, d), in the units of ``X``, or of an encoder's features.

        With ``z = X @ coef_.T + intercept_``, a label's chance is ``scipy.special.ndtr(z)`` if
        ``link_`` is ``"probit"``, and ``expit(z)`` if it is ``"logit"``. A named method's score is
        ``z``. A model with a kernel or with ``base_scores``, or one that scales rows of word counts
        to unit length, is not linear in ``X``, and has neither attribute.
        """
        return self._linear()[0]

    @property
    def intercept_(self) -> np.ndarray:
        """Of shape (q,). See :attr:`coef_`."""
        return self._linear()[1]

    @property
    def link_(self) -> str:
        """``"probit"`` or ``"logit"``. See :attr:`coef_`."""
        return self._scorer.link

    def _linear(self) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        scorer = self._scorer
        to = scorer.map
        if to.kernel != "linear" or to.unit_rows or self._takes_base_scores:
            raise AttributeError("The model is not linear in X. See the documentation of coef_.")
        weight = scorer.weight * to.scale[:, None]
        coef = np.zeros((len(scorer.bias), self.n_features_in_))
        coef[:, slice(None) if to.columns is None else to.columns] = weight.T
        intercept = scorer.bias - to.offset @ weight
        if (encoding := self._encoding) and scorer.base_weight is not None:
            coef += encoding.names * scorer.base_weight[:, None]
            if encoding.name_means is not None:
                intercept -= scorer.base_weight * encoding.name_means
        return coef, intercept


def _columns(X: object, matrix: Matrix) -> object:
    """What has the features' number and names: ``X``, unless it is one column of vectors."""
    return X if getattr(X, "shape", None) == matrix.shape else matrix
