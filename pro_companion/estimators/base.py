"""What every ranker does: check, fit, predict and save."""

import os
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.special
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._support import limits
from .._support.caller import warn
from .._support.checks import check_count
from .._support.devices import Device, pick_device
from ..encoders.maps import Matrix
from ..feedback import Feedback
from ..fitting import default
from ..fitting.annotators import Annotators
from ..fitting.problem import Problem
from ..methods import build
from ..metrics import top_labels
from ..training.penalty import train_named
from . import assessment, inputs, named, storage
from .decisions import FitSummary, decide
from .encoding import Encoding
from .intervals import Interval

MAX_WEIGHTS = 500_000_000
MAX_KERNEL_FEATURES = 100_000

Seed = int | np.random.Generator | np.random.RandomState | None


def has_probabilities(model: "Ranker") -> bool:
    """For ``available_if``."""
    if model.method != "auto":
        raise AttributeError("Only method='auto' gives probabilities; the others only rank.")
    return True


class Ranker(BaseEstimator):
    """A scorer of labels, learned from weak labels."""

    method: str
    label_names: Iterable[object] | None
    l2: float | None
    kernel: str
    max_iter: int | None
    top_k: int | None
    device: Device
    random_state: Seed

    _stored_as: ClassVar[str]
    _methods: ClassVar[Sequence[str]]
    _annotators: Annotators | None = None
    _encoding: Encoding | None = None
    _summary: FitSummary | None = None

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
        super().__setstate__(storage.unpickled(state))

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
        base_scores: ArrayLike | None = None,
        kernel: str | None = None,
    ) -> None:
        """Learn. An error leaves an earlier fit as it was."""
        self._check_parameters()
        matrix = inputs.feature_matrix(X)
        feedback = inputs.for_rows(feedback, X, matrix.shape[0])
        if feedback.tagging:
            limits.check_labels("tags", *feedback.shape)
        problem = self._problem(matrix, feedback.n_labels, kernel or self.kernel)
        names = feedback.label_names or list(map(str, range(problem.q)))
        prior = inputs.stated_prior(getattr(self, "prior", None), feedback, names)
        propensity = inputs.stated_prior(getattr(self, "propensity", None), feedback, names)
        if propensity is not None and (prior is not None or self.method != "auto"):
            raise ValueError("propensity needs method='auto', and no prior. Give one of the two.")
        doubts = inputs.low_prior_warnings(prior, feedback, names)
        base = None
        if base_scores is not None:
            if self.method != "auto":
                raise ValueError(f"Only method='auto' takes base_scores; {self.method} does not.")
            base = inputs.score_matrix(base_scores, "base_scores", X, len(feedback), names)

        # The caller may have turned gradients off, or half precision on.
        with torch.inference_mode(False), torch.autocast(problem.device.type, enabled=False):
            if self.method == "auto":
                fitted, annotators, frequency = default.fit(
                    problem, feedback, prior, base, propensity
                )
            else:
                data = named.supervision(self.method, feedback, prior, problem.rng)
                (fitted,) = train_named(problem, [build(self.method, data)])
                annotators = None
                frequency = None if data.prior is None else data.prior.numpy().copy()
        for doubt in doubts:
            warn(doubt)

        validate_data(self, X, skip_check_array=True)
        self._scorer = fitted.scorer
        self._annotators = annotators
        self._summary = FitSummary.of(self._scorer, matrix, base, feedback) if annotators else None
        self.label_names_ = names
        self.classes_ = np.arange(problem.q)
        self.l2_ = fitted.l2
        self.kernel_ = fitted.scorer.map.kernel
        self.__dict__.pop("prior_", None)
        if frequency is not None:
            self.prior_ = frequency

    def _inputs(self, X: object, base_scores: ArrayLike | None) -> tuple[Matrix, np.ndarray | None]:
        """The checked arguments of the scorer."""
        check_is_fitted(self)
        if self._encoding is not None:
            X = features = self._encoding.features(X, pick_device(self.device))
            if self._encoding.names is not None:
                if base_scores is not None:
                    raise ValueError(
                        "The model scores the labels' names, and takes no base_scores."
                    )
                base_scores = self._encoding.name_scores(features)
        matrix = inputs.feature_matrix(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        if (base_scores is None) != (self._scorer.base_weight is None):
            was = "with" if base_scores is None else "without"
            raise ValueError(
                f"The model was fitted {was} base_scores, and must be used {was} them."
            )
        if base_scores is None:
            return matrix, None
        n = matrix.shape[0]
        return matrix, inputs.score_matrix(base_scores, "base_scores", X, n, self.label_names_)

    def decision_function(self, X: object, *, base_scores: ArrayLike | None = None) -> np.ndarray:
        """Scores of shape (n, q). Within a row, a higher score means a more relevant label.

        Here and in every other method, ``base_scores`` is for a model that was fitted with them.
        """
        matrix, base = self._inputs(X, base_scores)
        limits.check_labels("X", matrix.shape[0], len(self.label_names_))
        return self._scorer(matrix, base)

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
        aim: str = "hamming",
        recall: float | None = None,
        precision: float | None = None,
        base_scores: ArrayLike | None = None,
    ) -> np.ndarray:
        """The predicted labels as 0/1, of shape (n, q). See :doc:`/book/project`.

        Thresholds are fixed by ``fit``, so a row's labels never depend on the other rows.

        Parameters
        ----------
        aim
            ``"hamming"`` gives each row's ``top_k`` labels or, if that is None, those more likely
            than not. A named method has no probabilities, and then gives the best label alone.
            The others seek the best expected F1: ``"f1"`` of each row, ``"macro-f1"`` of each
            label, and ``"micro-f1"`` of all rows and labels at once.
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
        aim: str = "hamming",
        recall: float | None = None,
        precision: float | None = None,
    ) -> np.ndarray:
        is_plain = (aim, recall, precision) == ("hamming", None, None)
        if is_plain and (self.top_k or self.method != "auto"):
            return top_labels(torch.from_numpy(scores), self.top_k or 1).numpy() > 0
        if self.method != "auto":
            raise ValueError("Only method='auto' takes an aim, a recall or a precision.")
        return decide(scores, self._summary, aim, recall, precision)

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
        parts = storage.Parts(self._scorer, self._annotators, self._summary, self._encoding)
        storage.save(self, parts, path)

    @classmethod
    def _restored(cls, saved: storage.Saved) -> Self:
        model = cls(**saved.parameters)
        model.__dict__.update(saved.attributes)
        model._scorer, model._annotators, model._summary, model._encoding = saved.parts
        return model

    def _learned(self) -> Annotators:
        check_is_fitted(self)
        if self._annotators is None:
            raise AttributeError("Only method='auto' learns about the people.")
        return self._annotators

    @property
    def comparison_model_(self) -> str:
        """``"bradley-terry"`` if the comparisons showed degrees of relevance, else ``"binary"``."""
        return "bradley-terry" if self._learned().is_graded else "binary"

    def _matched(self, feedback: Feedback, X: object, n: int) -> Feedback:
        """The feedback in the order of ``X``'s rows, and of the model's labels."""
        return inputs.for_rows(feedback, X, n).with_labels(self.label_names_)

    def _held_out_prior(self, feedback: Feedback) -> np.ndarray | None:
        prior = inputs.stated_prior(getattr(self, "prior", None), feedback, self.label_names_)
        return None if prior is None else prior.numpy()

    def _agreement(
        self, X: object, feedback: Feedback, base_scores: ArrayLike | None = None
    ) -> Interval:
        scores = self.decision_function(X, base_scores=base_scores)
        feedback = self._matched(feedback, X, len(scores))
        return assessment.agreement(scores, feedback, self._held_out_prior(feedback))

    def _risk_difference(
        self, other: object, X: object, feedback: Feedback, base_scores: ArrayLike | None = None
    ) -> Interval:
        scores = self.decision_function(X, base_scores=base_scores)
        feedback = self._matched(feedback, X, len(scores))
        if isinstance(other, Ranker):
            check_is_fitted(other)
            if other.label_names_ != self.label_names_:
                raise ValueError("The two models must have the same labels, in the same order.")
            has_own = other._encoding is not None and other._encoding.names is not None
            takes_them = other._scorer.base_weight is not None and not has_own
            other = other.decision_function(X, base_scores=base_scores if takes_them else None)
        elif hasattr(other, "fit"):
            raise ValueError("other must be a ranker, or another model's scores of shape (n, q).")
        rival = inputs.score_matrix(other, "other", X, len(scores), self.label_names_)
        return assessment.risk_difference(scores, rival, feedback, self._held_out_prior(feedback))
