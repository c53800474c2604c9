"""The estimator that learns from any mix of answers."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._support.devices import network_device
from .._support.names import column_names, index_of
from ..encoders.photos import checked_paths
from ..encoders.pretrained import Record
from ..feedback import Feedback
from ..feedback.items import Items
from ..training import named
from . import inputs
from .decisions import FitSummary
from .encoding import Encoders, Encoding, raw_items
from .finetuning import FineTuning, Part, fine_tune
from .loss import FeedbackLoss
from .report import ReportingRanker


@dataclass(eq=False, repr=False, kw_only=True)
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
        The sweeps of expectation propagation (16 by default, and up to 64 if checkers err), or a
        named method's epochs of Adam.
    top_k
        How many labels :meth:`predict` gives, in place of aiming at F1.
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

    encoder: Encoders | None = None
    descriptions: object = None
    finetune: bool | FineTuning = False
    prior: object = None
    propensity: object = None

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
            What was said about those n items, which are matched as in :doc:`/book/file-formats`.
            It may be None if there are ``base_scores``, or an encoder that reads the labels' names.
        base_scores
            Of shape (n, q): scores from anywhere, on any scale, that the model starts from. Their
            weight is learned from the answers. A data frame is matched by its ids and names.
            They take the place of an encoder's scores of the names.
        """
        if self.encoder is None and (self.finetune or self.descriptions is not None):
            raise ValueError("finetune and descriptions need an encoder. Name one.")
        said = None if feedback is None else inputs.checked(feedback)
        raw = None if self.encoder is None else raw_items(X)
        items = inputs.items_of(X, said) if raw is None else Items(len(raw), index_of(X), raw)
        said = self._with_every_label(Feedback.none(items.n) if said is None else said, base_scores)
        said = inputs.for_rows(said, items, self.method)
        base = None
        if base_scores is not None:
            base = inputs.score_matrix(base_scores, "base_scores", items, said.names)
        fitted = copy.copy(self)  # So that an error leaves an earlier fit as it was.
        fitted.__dict__.pop("held_out_loss_", None)
        if self.encoder is None:
            _check_not_blank(said, base)
            fitted._fit(X, said, base)
            fitted._encoding = None
        else:
            fitted._fit_encoded(self.encoder, X, said, base)
        self.__dict__ = fitted.__dict__
        return self

    def _fit_encoded(
        self, encoder: Encoders, X: object, feedback: Feedback, base: np.ndarray | None
    ) -> None:
        """Whatever can be refused is refused before the items are encoded, which may take long."""
        self._check_parameters()
        if not feedback.n_labels:
            raise ValueError("There are no labels yet. Give label_names.")
        if base is None and self.method == "auto":
            encoding = Encoding.open(encoder, feedback.names, self.descriptions)
        else:
            encoding = Encoding.open(encoder)
        _check_not_blank(feedback, encoding.described or base)
        self._encoding = encoding
        if self.finetune and self._fine_tune(encoding, raw_items(X), feedback, base):
            return
        features = encoding.fit(X, network_device(self.device))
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
        device = network_device(self.device)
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
            return feedback.with_labels(self.label_names)
        if columns := column_names(base_scores):
            return feedback.with_labels(columns)
        described = list(inputs.named_values(self.descriptions))
        if described and set(feedback.names) < set(described):
            return feedback.with_labels(described)
        if feedback.label_names is None and len(shape := np.shape(base_scores)) == 2:  # type: ignore[arg-type]
            return feedback.with_labels(range(shape[1]))
        return feedback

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


def _check_not_blank(feedback: Feedback, start: object) -> None:
    """A fit needs answers, or scores to start from."""
    if not len(feedback.item) and start is None:
        raise ValueError(
            "feedback holds no answer. Give some, or give base_scores, or label_names and an "
            "encoder that reads text, such as 'words'."
        )
