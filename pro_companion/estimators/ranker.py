"""The estimator that learns from any mix of answers."""

import copy
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _num_samples, check_is_fitted

from .._support.checks import check_count, column_names
from .._support.devices import Device, pick_device
from ..encoders.photos import checked_paths
from ..encoders.pretrained import Record
from ..feedback import Feedback, checked_names
from . import inputs, named
from .base import Seed, has_probabilities
from .completion import Completion
from .decisions import FitSummary
from .encoding import Encoders, Encoding, raw_items
from .finetuning import FineTuning, Part, fine_tune
from .intervals import Interval
from .loss import FeedbackLoss
from .report import ReportingRanker


@dataclass(eq=False, repr=False)
class LabelRanker(ReportingRanker):
    """Learn to rank labels from tags, yes/no answers and comparisons, in any mix.

    See :doc:`/book/one-model` for the model, and :doc:`/book/your-data` for a recipe. It takes up
    to 100,000 labels and 10 million features, whose product may reach 500 million.

    Parameters
    ----------
    method
        ``"auto"`` fits the one model of all answers, and is free to improve between releases. Any
        named method of :class:`~pro_companion.PRORanker` or :class:`~pro_companion.PURanker`
        takes feedback of its own kind.
    encoder
        With one, ``X`` is a list of texts or of photographs' paths. It is ``"words"``, for
        character n-grams, which need no download; a name on Hugging Face (perhaps with
        ``@revision``) or a folder, for sentence-transformers, transformers or timm; a torchvision
        name; a :class:`~pro_companion.Backbone`, for another image size or a prompt; or a list of
        these, whose features are joined. If it reads text, the model starts from the labels' names.
        See :doc:`/book/project`.
    descriptions
        Phrases that the encoder reads in place of some or all of the labels' names, by label.
    finetune
        Whether to train an encoder of photographs too; or a :class:`~pro_companion.FineTuning`
        that says how. The scorer is then linear.
    label_names
        The labels, in the order of the scores' columns. By default they are the feedback's.
    prior
        P(y_j = 1), if it is known: one number, or one a label, in order or by name.
    propensity
        In place of ``prior``, the chance that a relevant label is tagged, in the same forms. 1 says
        that the tags are complete. By default they are incomplete, by a share that is estimated.
    l2
        The penalty on the weights, against the loss summed over items, once the features are
        scaled to a total variance of 1. For ``"auto"``, ``1 / l2`` is about the prior variance of
        the log-odds. By default it is learned from the answers.
    kernel
        ``"linear"``, or ``"gaussian"`` for up to 100,000 features. With ``"auto"`` the default
        method chooses, and a named method is linear.
    max_iter
        The sweeps of expectation propagation (16 by default), or a named method's epochs of Adam.
    top_k
        How many labels :meth:`predict` gives.
    device
        Where to train: by default a CUDA GPU if there is one, else the CPU.
    random_state
        A seed or a NumPy generator. On a GPU it fixes a fit up to rounding (:doc:`/book/running`).

    Attributes
    ----------
    label_names_ : list of str
        The name of each column of the scores; by default its number.
    prior_ : numpy.ndarray
        How often each label is relevant, as stated or as estimated.
    l2_ : float
        The penalty that was used.
    kernel_ : str
        The kernel that was used.
    n_features_in_ : int
        The number of features. A data frame's column names are in ``feature_names_in_``.
    held_out_loss_ : list of float
        With ``finetune``, the loss on held-out answers before it, and after each epoch.
    """

    _stored_as = "LabelRanker"
    _methods = (*named.FROM_COMPARISONS, *named.FROM_TAGS)

    method: str = "auto"
    _: KW_ONLY
    encoder: Encoders | None = None
    descriptions: object = None
    finetune: bool | FineTuning = False
    label_names: Iterable[object] | None = None
    prior: object = None
    propensity: object = None
    l2: float | None = None
    kernel: str = "auto"
    max_iter: int | None = None
    top_k: int | None = None
    device: Device = None
    random_state: Seed = None

    def fit(
        self, X: object, feedback: Feedback | None = None, base_scores: ArrayLike | None = None
    ) -> Self:
        """Learn from feedback.

        Parameters
        ----------
        X
            Features of shape (n, d) and any scale: an array, data frame, sparse matrix or tensor.
            With an ``encoder``, n texts or paths.
        feedback
            What was said about those n items. If both it and a data frame ``X`` have ids, they are
            matched by id, and otherwise by position. It may be None if there are ``base_scores``,
            or an encoder that reads the labels' names.
        base_scores
            Of shape (n, q): scores from anywhere, on any scale, that the model starts from. Their
            weight is learned from the answers. A data frame's columns are matched by name.
            They take the place of an encoder's scores of the names.
        """
        if self.encoder is None and (self.finetune or self.descriptions is not None):
            raise ValueError("finetune and descriptions need an encoder. Name one.")
        n = _num_samples(X) if self.encoder is None else len(raw_items(X))
        feedback = Feedback.none(n) if feedback is None else feedback
        if isinstance(feedback, Feedback):
            feedback = self._with_every_label(feedback, base_scores)
        fitted = copy.copy(self)  # So that an error leaves an earlier fit as it was.
        fitted.__dict__.pop("held_out_loss_", None)
        if self.encoder is None:
            _check_not_blank(feedback, base_scores)
            fitted._fit(X, feedback, base_scores)
            fitted._encoding = None
        else:
            fitted._fit_encoded(self.encoder, X, inputs.for_rows(feedback, X, n), base_scores)
        self.__dict__ = fitted.__dict__
        return self

    def _fit_encoded(
        self, encoder: Encoders, X: object, feedback: Feedback, base_scores: ArrayLike | None
    ) -> None:
        """Whatever can be refused is refused before the items are encoded, which may take long."""
        self._check_parameters()
        if not feedback.n_labels:
            raise ValueError("There are no labels yet. Give label_names.")
        labels = feedback.label_names or list(map(str, range(feedback.n_labels)))
        device = pick_device(self.device)
        base = None
        if base_scores is not None:
            base = inputs.score_matrix(base_scores, "base_scores", X, len(feedback), labels)
        if base is None and self.method == "auto":
            encoding = Encoding.open(encoder, labels, self.descriptions)
        else:
            encoding = Encoding.open(encoder)
        _check_not_blank(feedback, encoding.described or base)
        self._encoding = encoding
        if self.finetune and self._fine_tune(encoding, raw_items(X), feedback, base):
            return
        features = encoding.fit(X, device)
        start = encoding.name_scores(features) if base is None else base
        self._fit(features, feedback, start, kernel=self.kernel.replace("auto", "linear"))

    def _fine_tune(
        self, encoding: Encoding, items: list[object], feedback: Feedback, base: np.ndarray | None
    ) -> bool:
        """Fit without some answers, and train the encoder while that helps on them, if it does."""
        plan = FineTuning() if self.finetune is True else self.finetune
        network = encoding.tunable().network
        if not isinstance(plan, FineTuning):
            raise ValueError(f"finetune must be True, False or a FineTuning, not {plan!r}.")
        if self.method != "auto" or self.kernel == "gaussian":
            raise ValueError("finetune needs method='auto', and no Gaussian kernel.")
        paths = checked_paths(items)
        device = pick_device(self.device)
        rng = self._rng()
        kept, held = plan.split(feedback, rng)
        rest = np.setdiff1d(np.arange(len(paths)), held)
        features = encoding.fit(paths, device).iloc[rest]
        start = encoding.name_scores(features) if base is None else base[rest]
        self._fit(features.to_numpy(), feedback[rest], start, kernel="linear")

        def part(rows: np.ndarray) -> Part:
            loss = FeedbackLoss(feedback[rows], self)
            return Part([paths[row] for row in rows], loss, None if base is None else base[rows])

        scorer = self._scorer
        if encoding.name_means is not None:  # The tuner scores the names as ``features @ names.T``.
            scorer = replace(scorer, bias=scorer.bias - encoding.name_means * scorer.base_weight)
        with torch.inference_mode(False), torch.autocast(device.type, enabled=False):
            parts = part(kept), part(held)
            given = feedback, base, self.get_params() | {"encoder": None}
            weights, self.held_out_loss_ = fine_tune(
                network, scorer, encoding.names, *parts, plan, self.device, rng, given
            )
        if weights is None:
            return False
        self._encoding = encoding.tuned(weights)
        features = self._encoding.features(paths, device)
        start = self._encoding.name_scores(features) if base is None else base
        self._summary = FitSummary.of(self._scorer, features.to_numpy(), start, feedback)
        return True

    def _with_every_label(self, feedback: Feedback, base_scores: ArrayLike | None) -> Feedback:
        """Early answers name only some labels. The parameters or the base scores give the rest."""
        if self.label_names is not None:
            return feedback.with_labels(checked_names(self.label_names))
        if columns := column_names(base_scores):
            return feedback.with_labels(checked_names(columns))
        described = list(inputs.named_values(self.descriptions))
        if described and set(feedback.label_names or range(feedback.n_labels)) < set(described):
            return feedback.with_labels(described)
        if feedback.label_names is None and len(shape := np.shape(base_scores)) == 2:  # type: ignore[arg-type]
            return feedback + Feedback.none(len(feedback), shape[1])
        return feedback

    @property
    def annotators_(self) -> pd.DataFrame:
        """A row for each annotator, with the rates that were learned for them.

        ``reliability`` is 1 for someone who never errs, and 0 for someone who clicks at random.
        The rates are defined in :doc:`/book/annotator`.
        """
        return self._learned().table()

    @property
    def encoder_(self) -> Record | list[Record]:
        """The encoder's ``name``, ``revision``, ``checksum`` and ``preprocessing``, as saved.

        Several encoders give a list, with ``"words"`` last.
        """
        check_is_fitted(self)
        if self._encoding is None:
            raise AttributeError("The model was fitted without an encoder.")
        records = self._encoding.records
        return records if len(records) > 1 else records[0]

    @property
    def propensity_(self) -> np.ndarray:
        """For each label, the chance that it is tagged when relevant; NaN if there were no tags."""
        annotators = self._learned()
        return np.where(annotators.tagging, annotators.rates.propensity.numpy(), np.nan)

    def _completion(
        self, X: object, feedback: Feedback | None, base_scores: ArrayLike | None
    ) -> Completion:
        matrix, base = self._inputs(X, base_scores)
        n = matrix.shape[0]
        matched = self._matched(Feedback.none(n) if feedback is None else feedback, X, n)
        items = inputs.items_of(X, n, matched.items)
        return Completion(self._scorer, matrix, base, matched, self._learned(), self.prior_, items)

    @available_if(has_probabilities)
    def posterior(
        self, X: object, feedback: Feedback, *, base_scores: ArrayLike | None = None
    ) -> np.ndarray:
        """P(relevant | the features, and what was said about that item), of shape (n, q)."""
        return self._completion(X, feedback, base_scores).posterior()

    @available_if(has_probabilities)
    def suggest_tags(
        self, X: object, feedback: Feedback, n: int = 100, *, base_scores: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The ``n`` likeliest labels that nobody has given or answered about, the likeliest first.

        The table is that of :meth:`next_questions`, with a column ``probability``.
        """
        check_count(n, "n", 1)
        return self._completion(X, feedback, base_scores).suggestions(n)

    @available_if(has_probabilities)
    def next_questions(
        self,
        X: object,
        feedback: Feedback | None = None,
        n: int = 200,
        *,
        labels: Iterable[object] | None = None,
        recheck: Iterable[object] = (),
        base_scores: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Up to ``n`` yes/no questions worth asking, none of them tagged or answered already.

        The columns are ``item`` and ``label``; the ``id`` and the ``text`` or ``path``, if items
        have them; and a ``key``, which finds the item again after others are added or moved. Add a
        column ``answer``, and :func:`~pro_companion.read_feedback` takes the table back.

        Parameters
        ----------
        labels
            The labels to ask about, by name. By default, all.
        recheck
            Annotators, such as a machine, whose answers leave a question open.
        """
        check_count(n, "n", 1)
        completion = self._completion(X, feedback, base_scores)
        return completion.questions(n, self._rng(), labels, recheck)

    def score(self, X: object, feedback: Feedback, base_scores: ArrayLike | None = None) -> float:
        """How far the model agrees with held-out answers, from 0 to 1, with 1/2 for guessing.

        A comparison counts 1 if the winner scores higher, and a tie 1/2. A tag or a yes counts the
        share of the other labels that score lower, and a no the share that score higher.
        """
        return self._agreement(X, feedback, base_scores).estimate

    def agreement(
        self, X: object, feedback: Feedback, *, base_scores: ArrayLike | None = None
    ) -> Interval:
        """:meth:`score` with its 95% interval, as a named tuple ``(estimate, low, high)``."""
        return self._agreement(X, feedback, base_scores)

    def risk_difference(
        self, other: object, X: object, feedback: Feedback, *, base_scores: ArrayLike | None = None
    ) -> Interval:
        """This model's ranking risk minus ``other``'s, as ``(estimate, low, high)``.

        ``other`` is a ranker, or any model's scores of shape (n, q). The unit is misordered
        (relevant, irrelevant) pairs an item, so below 0 this model is the better. Comparisons and
        yes/no questions must have been drawn uniformly, not by :meth:`next_questions`. Tags are
        used only if there is nothing else, as :class:`~pro_companion.PURanker` uses them.
        """
        return self._risk_difference(other, X, feedback, base_scores)


def _check_not_blank(feedback: Feedback, start: object) -> None:
    """A fit needs answers, or scores to start from."""
    if isinstance(feedback, Feedback) and not len(feedback.item) and start is None:
        raise ValueError(
            "feedback holds no answer. Give some, or give base_scores, or label_names and an "
            "encoder that reads text, such as 'words'."
        )
