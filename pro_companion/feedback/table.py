"""What people said about items and labels, as one long table. See :doc:`/book/one-model`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike

from .._support import limits
from .._support.names import (
    column_names,
    counts_rows,
    distinct,
    index_of,
    lookup,
    places,
)
from . import arrays
from .kinds import COLUMNS, NOBODY, Kind
from .merging import joined, merged
from .sheets import Sheet

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Feedback:
    """Tags, yes/no answers and comparisons about ``n_items`` items, in any mix.

    Make one with :meth:`from_tags`, :meth:`from_answers`, :meth:`from_comparisons` or
    :func:`~pro_companion.read_feedback`, and join them with ``+``, which counts a repeated answer
    once. ``feedback[rows]`` is what was said about those items, so ``train_test_split`` and
    cross-validation work.

    The first five fields are integer arrays, with an entry for each answer, in the order given.
    """

    item: np.ndarray
    kind: np.ndarray
    label: np.ndarray
    """The label that the answer is about; in a comparison, the winner."""
    other: np.ndarray
    """The second label of a comparison, or -1."""
    annotator: np.ndarray
    """A place in ``annotator_names``, or -1."""
    n_items: int
    n_labels: int
    label_names: list[str] | None = None
    items: list[str] | None = None
    """Each item's id, if items are known by more than their row."""
    annotator_names: Sequence[str] = ()
    tagging: bool = False
    """Whether the items were open to tagging, so that a missing tag is weak evidence."""
    more_labels: bool = True
    """Whether there may be more labels, since no matrix has fixed their number."""
    skipped: np.ndarray = field(default_factory=_NONE.copy)
    """The rows that nobody tried to tag, where a missing tag says nothing."""
    unoffered: np.ndarray = field(default_factory=_NONE.copy)
    """The labels that the taggers did not have, where a missing tag says nothing."""
    others_skipped: bool = False
    """Whether any item that the feedback does not list is skipped too."""
    in_order: bool = True
    """Whether the rows are those of ``X``, and not just those that a table happened to name."""
    index: pd.Index | None = None
    """That of the data frame that it came from; or, of ``feedback[rows]``, those rows' numbers."""
    origin: np.ndarray | None = None
    """For each answer, None or the ``Origin`` that its row of a table gave."""

    def __post_init__(self) -> None:
        limits.check("feedback", self.n_labels, limits.LABELS, "labels", "Keep the commonest ones.")
        if (self.kind == Kind.TAG).any():
            object.__setattr__(self, "tagging", True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"unoffered": _NONE} | state)  # A pickle of 0.2.0 lacks it.

    @classmethod
    def from_tags(
        cls,
        observed: ArrayLike,
        label_names: Iterable[object] | None = None,
        skipped: ArrayLike | None = None,
    ) -> "Feedback":
        """Tags that are right but incomplete.

        Parameters
        ----------
        observed
            Of shape (n, q), dense or sparse: 1 where the tag was given, 0 where nothing is known.
        label_names
            The name of each column. A data frame's own names must be among these.
        skipped
            Of shape (n,): true for the items that nobody tried to tag, such as those that have
            only checks. Otherwise ``method="auto"`` reads a blank row as a sign of few labels.
        """
        shape, item, label = arrays.tags(observed)
        flags = np.zeros(shape[0], bool) if skipped is None else np.asarray(skipped)
        if flags.shape != shape[:1] or flags.dtype != bool or flags.all():
            raise ValueError(f"skipped must flag some of the {shape[0]} items, by True or False.")
        for row in item[flags[item]][:1]:
            raise ValueError(f"skipped[{row}] is true, but that item has a tag.")
        tags = cls._of(item, np.full(len(item), Kind.TAG), label, *shape)
        tags = replace(tags, tagging=True, skipped=np.flatnonzero(flags))
        return tags._named(observed, label_names)

    @classmethod
    def from_answers(
        cls,
        yes_no: ArrayLike,
        annotators: ArrayLike | None = None,
        label_names: Iterable[object] | None = None,
    ) -> "Feedback":
        """Answers to "is this label relevant?".

        Parameters
        ----------
        yes_no
            Of shape (n, q): 1 for yes, 0 for no, and NaN where nobody was asked.
        annotators
            Who answered: one name for all, one for each item, or one for each cell.
        label_names
            As in :meth:`from_tags`.
        """
        table = arrays.checks(yes_no)
        item, label = np.nonzero(~np.isnan(table))
        kind = np.where(table[item, label] == 1, Kind.YES, Kind.NO)
        answers = cls._of(item, kind, label, *table.shape)
        return answers._by(annotators, label)._named(yes_no, label_names)

    @classmethod
    def from_comparisons(
        cls,
        comparisons: ArrayLike,
        ties: ArrayLike | None = None,
        annotators: ArrayLike | None = None,
        label_names: Iterable[object] | None = None,
    ) -> "Feedback":
        """Answers to "which of these two labels fits better?".

        Parameters
        ----------
        comparisons
            Integers of shape (n, K, 2), the winner and then the loser, padded with ``(-1, -1)``;
            or a list that holds each item's list of pairs.
        ties
            Of shape (n, K): true where the answer was "about the same".
        annotators
            Who answered: one name for all, one for each item, or one for each comparison.
        label_names
            The name of each label. Without them, the last label is the largest one compared.
        """
        names = None if label_names is None else distinct(label_names, "label_names")
        item, slot, pairs = arrays.pairs(comparisons, len(names) if names else None)
        sizes = arrays.lengths(comparisons)
        tied = np.zeros(len(item))
        if ties is not None:  # Either may be padded, so only the longest rows must agree.
            fits = max(arrays.lengths(ties), default=0) == max(sizes, default=0)
            tied = arrays.entries(ties, "ties", len(sizes), item, slot) if fits else tied - 1
        if not np.isin(tied, (0, 1)).all():
            raise ValueError("ties must hold True or False for each comparison, row by row.")
        q = len(names) if names else int(pairs.max(initial=-1)) + 1
        kind = np.where(tied == 1, Kind.SAME, Kind.BEATS)
        answers = cls._of(item, kind, pairs[:, 0], len(sizes), q)
        return replace(answers, other=pairs[:, 1], label_names=names)._by(annotators, slot)

    @classmethod
    def none(cls, n_items: int, n_labels: int = 0) -> "Feedback":
        """No answers yet, about that many items."""
        return cls._of(_NONE, _NONE, _NONE, n_items, n_labels)

    @classmethod
    def _of(cls, item: Any, kind: Any, label: Any, n: int, q: int) -> "Feedback":
        none = np.full(len(item), NOBODY)
        return cls(item.astype(np.int64), kind, label.astype(np.int64), none, none, n, q)

    def _by(self, annotators: ArrayLike | None, column: np.ndarray) -> "Feedback":
        """The same answers, each with the name at its item and ``column`` of ``annotators``."""
        if annotators is None:
            return self
        if np.isscalar(annotators):
            names = np.full(len(column), annotators)
        else:
            names = arrays.entries(annotators, "annotators", self.n_items, self.item, column)
        codes, people = pd.factorize(pd.Series(names.tolist()).convert_dtypes(), sort=False)
        return replace(self, annotator=codes, annotator_names=list(map(str, people)))

    def _named(self, table: object, label_names: Iterable[object] | None) -> "Feedback":
        """The same answers, under the names of ``table``'s rows and columns, or those given."""
        columns = distinct(column_names(table) or (), "The columns")
        index = index_of(table)
        named = replace(self, more_labels=False, label_names=columns or None, index=index)
        if index is not None and index.inferred_type == "string":
            named = replace(named, items=list(index), in_order=False)
        return named if label_names is None else named.with_labels(label_names)

    def with_labels(self, label_names: Iterable[object]) -> "Feedback":
        """The same answers over these labels, which are matched by name if both have names."""
        names = distinct(label_names, "label_names")
        remedy = "List every label in label_names=, or relabel the feedback."
        place = np.append(np.arange(self.n_labels), NOBODY)
        if self.label_names is not None:
            place[:-1] = places(self.label_names, names, "The feedback's labels", remedy)
        elif self.origin is not None and any(map(str.isdecimal, names)):
            # A file wrote numbers, and so are the names. Any columns of a matrix must agree.
            used = np.setdiff1d([self.label, self.other], [NOBODY])
            place[:-1] = lookup(list(map(str, place[:-1])), names)
            places(list(map(str, used)), names, "The feedback's labels", remedy)
            if not all(self.origin) and (place[used] != used).any():
                raise ValueError("Are the labels names or columns? Give each part label_names=.")
        else:
            self._check_room(len(names))
        return self._relabelled(place, names)

    def relabel(self, mapping: Mapping[Any, object]) -> "Feedback":
        """Rename, merge and retire labels, as in ``{"oak": "tree", "elm": "tree", "mud": None}``.

        A yes or a tag for a part is one for the merged label. A no holds only where every part got
        one; a label that is merged into is a part too. Comparisons follow a renamed label, and are
        dropped with a merged or retired one: a part that loses says nothing of the whole, and to
        keep only its wins would flatter it.
        """
        new: list[Any] = list(self.names)
        for at, name in zip(
            places([*map(str, mapping)], self.names, "relabel"), mapping.values(), strict=True
        ):
            new[at] = None if name is None else str(name)
        place, names = pd.factorize(np.array(new, object))
        return self.only(merged(self, place))._relabelled(np.append(place, NOBODY), list(names))

    def _relabelled(self, place: np.ndarray, names: list[str]) -> "Feedback":
        unoffered = np.setdiff1d(np.arange(len(names) * self.tagging), place[self.offered])
        moved = replace(self, label=place[self.label], other=place[self.other], unoffered=unoffered)
        return replace(moved, n_labels=len(names), label_names=names)

    def _check_room(self, n_labels: int) -> None:
        """Labels without names go by position, so there must be that many, or room for more."""
        if n_labels < self.n_labels or (n_labels > self.n_labels and not self.more_labels):
            raise ValueError(
                f"The feedback has {self.n_labels} labels, but {n_labels} are expected. Give it "
                "a column for each, or label_names to match them by."
            )

    def with_items(self, items: Iterable[object]) -> "Feedback":
        """The same answers over items with these ids, in this order."""
        ids = list(map(str, items))
        if self.items not in (None, ids):
            rows = places(self.items or (), ids, "The feedback's items")
        elif len(self.up_to(len(ids))) == len(ids):
            rows = np.arange(len(self))
        else:
            raise ValueError(f"The feedback has {len(self)} items, not {len(ids)}. Give items=.")
        return replace(self.at_rows(rows, len(ids)), items=ids)

    def at_rows(self, rows: np.ndarray, n_items: int) -> "Feedback":
        """The same answers, with item ``i`` in row ``rows[i]`` of that many."""
        skipped = np.setdiff1d(rows[self.skipped], [-1])
        if self.others_skipped:
            skipped = np.setdiff1d(np.arange(n_items), np.delete(rows, self.skipped))
        moved = replace(self, item=rows[self.item], skipped=skipped, n_items=n_items)
        return replace(moved, in_order=True, index=None)

    def up_to(self, n_items: int) -> "Feedback":
        """The same answers about ``n_items`` rows, if there may be rows that it does not reach."""
        if not self.more_rows or n_items <= len(self):
            return self
        others = np.arange(len(self), n_items if self.others_skipped else 0)
        return replace(self, n_items=n_items, skipped=np.append(self.skipped, others))

    def only(self, answers: np.ndarray) -> "Feedback":
        """The same items and labels, with the answers that a mask or an index selects."""
        names = [name for name in COLUMNS if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[answers] for name in names})

    def as_tags(self, yeses: np.ndarray) -> "Feedback":
        """The same answers, with the flagged yeses as tags."""
        if not yeses.any():
            return self
        offered = np.append(self.offered, self.label[yeses])
        return replace(
            self,
            kind=np.where(yeses, Kind.TAG, self.kind),
            skipped=np.setdiff1d(self.skipped, self.item[yeses]),
            unoffered=np.setdiff1d(np.arange(self.n_labels), offered),
        )

    def tags(self) -> np.ndarray:
        """Of shape (n, q): true where a tag was given."""
        limits.check_labels("feedback", *self.shape)
        given = np.zeros(self.shape, bool)
        given[self.item[self.kind == Kind.TAG], self.label[self.kind == Kind.TAG]] = True
        return given

    def tag_rates(self) -> np.ndarray:
        """For each label, the share of unskipped items that have it as a tag, from anyone."""
        counts = np.bincount(self._tagged()[1], minlength=self.n_labels)
        return counts / max(1, self.n_items - len(self.skipped))

    def tag_matrix(self) -> scipy.sparse.csr_array:
        """Of shape (n, q), and sparse: 1 where a tag was given."""
        item, label = self._tagged()
        return scipy.sparse.csr_array((np.ones(len(item)), (item, label)), self.shape)

    def _tagged(self) -> tuple[np.ndarray, np.ndarray]:
        cells = np.unique((self.item * self.n_labels + self.label)[self.kind == Kind.TAG])
        return np.divmod(cells, self.n_labels)

    def padded(self) -> tuple[np.ndarray, np.ndarray]:
        """Comparisons alone, as an array of shape (n, K, 2), and the flags of the ties."""
        counts = np.bincount(self.item, minlength=len(self))
        slots = counts.size * counts.max()
        limits.check("comparisons", slots, limits.COMPARISON_SLOTS, "slots, once they are padded")
        slot = pd.Series(self.item).groupby(self.item).cumcount()
        pairs = np.full((len(self), counts.max(), 2), -1)
        pairs[self.item, slot] = np.stack([self.label, self.other], 1)
        tied = np.zeros(pairs.shape[:2], bool)
        tied[self.item, slot] = self.kind == Kind.SAME
        return pairs, tied

    @cached_property
    def _by_item(self) -> scipy.sparse.csr_array:
        """Row i holds the places of item i's answers, so a batch costs only its own."""
        answers = np.arange(len(self.item))
        flags = np.ones(len(answers), bool)
        return scipy.sparse.csr_array((flags, (self.item, answers)), (len(self), len(answers)))

    @property
    def offered(self) -> np.ndarray:
        """The labels that could be given as tags."""
        return np.setdiff1d(np.arange(self.n_labels * self.tagging), self.unoffered)

    @property
    def names(self) -> list[str]:
        """The labels' names, or else their numbers."""
        return self.label_names or list(map(str, range(self.n_labels)))

    @property
    def more_rows(self) -> bool:
        """Whether ``n_items`` only reaches the largest number that a table gave an item."""
        return self.items is None and not self.in_order

    @property
    def shape(self) -> tuple[int, int]:
        """The number of items, and of labels."""
        return self.n_items, self.n_labels

    def __len__(self) -> int:
        return self.n_items

    def __getitem__(self, rows: ArrayLike | slice) -> "Feedback":
        if isinstance(rows, tuple):  # scikit-learn asks for feedback[rows, ...].
            if rows[1:] not in ((...,), (slice(None),)):
                raise IndexError("Feedback is indexed by its items alone: feedback[rows].")
            rows = rows[0]
        if self.more_rows and not isinstance(rows, slice):
            wanted = np.asarray(rows)
            reach = wanted.size if wanted.dtype == bool else wanted.max(initial=-1) + 1
            self = self.up_to(int(reach))
        chosen = np.atleast_1d(np.arange(self.n_items)[rows])  # type: ignore[index]
        kept = self._by_item[chosen].tocoo()
        order = np.argsort(kept.col, kind="stable")
        is_stated = self.index is None and self.items and self.in_order
        index: Any = pd.RangeIndex(len(self)) if is_stated else self.index
        has_ids = index is not None and (self.items or not counts_rows(index))
        return replace(
            self.only(kept.col[order]),
            item=kept.row[order].astype(np.int64),
            n_items=len(chosen),
            in_order=self.in_order or self.items is None,
            index=index[chosen] if has_ids else None,
            skipped=np.flatnonzero(np.isin(chosen, self.skipped)),
            items=None if self.items is None else [self.items[row] for row in chosen],
        )

    def __add__(self, more: "Feedback") -> "Feedback":
        return joined(self, more) if isinstance(more, Feedback) else NotImplemented

    def to_frame(self) -> pd.DataFrame:
        """One row an answer, as :func:`~pro_companion.read_feedback` takes it.

        The columns are ``item``, ``label``, ``answer`` (tag, yes, no, beats or same), ``other``
        (the second label of a comparison) and ``annotator``; and ``key``, for answers from sheets.
        """
        labels = np.array([*self.names, None], object)
        words = np.array([kind.name.lower() for kind in Kind], object)
        index: Any = self.index
        ids = index.to_numpy() if index is not None and index.is_unique else np.arange(len(self))
        columns = {
            "item": (ids if self.items is None else np.array(self.items, object))[self.item],
            "label": labels[self.label],
            "answer": words[self.kind],
            "other": labels[self.other],
            "annotator": np.array([*self.annotator_names, None], object)[self.annotator],
        }
        keys = [] if self.origin is None else [origin and origin.key for origin in self.origin]
        return Sheet(columns | {"key": keys} if any(keys) else columns)

    def __repr__(self) -> str:
        tags, yes, no, beats, same = np.bincount(self.kind, minlength=len(Kind))
        return (
            f"<Feedback on {self.n_items:,} items and {self.n_labels:,} labels: {tags:,} tags, "
            f"{yes + no:,} yes/no answers, {beats + same:,} comparisons>"
        )

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "Feedback is not an array. LabelRanker takes it, and to_frame() shows it. "
            "To cross_val_predict, pass it as params={'feedback': feedback}."
        )
