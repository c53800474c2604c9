"""What people said about items and labels, as one long table. See :doc:`/book/one-model`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike

from ._support import arguments, limits
from ._support.arguments import checked_names
from ._support.caller import warn
from ._support.checks import as_labels, as_long_comparisons, as_tensor, column_names
from .identity.items import Origin, has_named_rows, row_ids
from .identity.names import lookup, places, show, union

NOBODY = -1  # In `annotator`, an answer that names no one; in `other`, one about a single label.


class Kind(IntEnum):
    """What an answer says of its label."""

    TAG = 0
    YES = 1
    NO = 2
    BEATS = 3
    SAME = 4


@dataclass(frozen=True, eq=False, repr=False)
class Feedback:
    """Tags, yes/no answers and comparisons about ``n_items`` items, in any mix.

    Make one with :meth:`from_tags`, :meth:`from_answers`, :meth:`from_comparisons` or
    :func:`~pro_companion.read_feedback`, and join them with ``+``. ``feedback[rows]`` is what was
    said about those items, so ``train_test_split`` and cross-validation work.

    The first five fields are integer arrays, with one entry for each answer.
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
    more_rows: bool = False
    """Whether ``n_items`` only reaches the last row that a table of answers happened to name."""
    more_labels: bool = True
    """Whether ``n_labels`` is as open, and was not fixed by the columns of a matrix."""
    skipped: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The rows that nobody tried to tag, where a missing tag says nothing."""
    unoffered: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The labels that the taggers did not have, where a missing tag says nothing."""
    others_skipped: bool = False
    """Whether that holds too of any item that the feedback does not list."""
    in_order: bool = True
    """Whether the rows are known to follow those of ``X``, whatever their ids."""
    is_part: bool = False
    """Whether it is ``feedback[rows]``. The index of ``X`` may then be only those rows' numbers."""
    origin: np.ndarray | None = None
    """For each answer, None or the :class:`Origin` by which it can find its item."""
    is_numeral: np.ndarray | None = None
    """For each answer, whether a table wrote its labels as numbers, which may yet be names."""

    def __post_init__(self) -> None:
        limits.check("feedback", self.n_labels, limits.LABELS, "labels", "Keep the commonest ones.")
        if (self.kind == Kind.TAG).any():
            object.__setattr__(self, "tagging", True)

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
            The name of each column. A data frame's own names are used, and matched with these.
        skipped
            Of shape (n,): true for the items that nobody tried to tag, such as those that have
            only checks. Otherwise ``method="auto"`` reads a blank row as a sign of few labels.
        """
        if scipy.sparse.issparse(observed) and scipy.sparse.csr_array(observed).min() >= 0:
            table = scipy.sparse.coo_array(observed).tocsr().tocoo()
            as_labels(np.append(table.data, 0)[None], "observed")
            given = table.data == 1
            item = table.row[given]
            label = table.col[given]
        else:
            if len(shape := getattr(observed, "shape", ())) == 2:
                limits.check_labels("observed", *shape)
            table = as_labels(observed, "observed").cpu().numpy()
            item, label = table.nonzero()
        tags = cls._of(item, np.full(len(item), Kind.TAG), label, *table.shape)
        if skipped is not None:
            tags = replace(tags, skipped=arguments.skipped_rows(skipped, item, len(tags)))
        return replace(tags, tagging=True)._named(observed, label_names)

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
        if scipy.sparse.issparse(yes_no):
            raise ValueError("yes_no is sparse, so 'no' and 'not asked' look alike. Use NaN.")
        values = yes_no
        if isinstance(yes_no, pd.DataFrame | np.ndarray | list):
            with suppress(ValueError, TypeError):  # The next line names the fault.
                values = np.where(pd.isna(np.asarray(yes_no)), np.nan, yes_no).astype(float)
        table = as_tensor(values, "yes_no").cpu().double().numpy()
        if table.ndim != 2:
            raise ValueError(f"yes_no must have shape (items, labels), not {table.shape}.")
        item, label = np.nonzero(~np.isnan(table))
        said = table[item, label]
        for at in np.flatnonzero((said != 0) & (said != 1))[:1]:
            raise ValueError(
                f"yes_no[{item[at]}, {label[at]}] is {said[at]:g}. Write 1 for yes, 0 for no, "
                "and NaN where nobody was asked."
            )
        answers = cls._of(item, np.where(said == 1, Kind.YES, Kind.NO), label, *table.shape)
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
        names = None if label_names is None else checked_names(label_names)
        n, item, slot, pairs = as_long_comparisons(comparisons, len(names) if names else None)
        if ties is not None:
            arguments.check_ties(arguments.lengths(ties), arguments.lengths(comparisons))
        tied = (
            np.zeros(len(item)) if ties is None else arguments.entries(ties, "ties", n, item, slot)
        )
        if not np.isin(tied, (0, 1)).all():
            raise ValueError("ties must hold True or False for each comparison.")
        kind = np.where(tied == 1, Kind.SAME, Kind.BEATS)
        q = len(names) if names else int(pairs.max(initial=-1)) + 1
        answers = cls._of(item, kind, pairs[:, 0], n, q)
        return replace(answers, other=pairs[:, 1], label_names=names)._by(annotators, slot)

    @classmethod
    def none(cls, n_items: int, n_labels: int = 0) -> "Feedback":
        """No answers yet, about that many items."""
        empty = np.empty(0, np.int64)
        return cls._of(empty, empty, empty, n_items, n_labels)

    @classmethod
    def _of(
        cls, item: np.ndarray, kind: np.ndarray, label: np.ndarray, n: int, q: int
    ) -> "Feedback":
        none = np.full(len(item), NOBODY)
        return cls(item.astype(np.int64), kind, label.astype(np.int64), none, none, n, q)

    def _by(self, annotators: ArrayLike | None, column: np.ndarray) -> "Feedback":
        """The same answers, each with the name at its item and ``column`` of ``annotators``."""
        if annotators is None:
            return self
        if np.isscalar(annotators):
            names = np.full(len(column), annotators)
        else:
            names = arguments.entries(annotators, "annotators", self.n_items, self.item, column)
        codes, people = pd.factorize(pd.Series(names.tolist()).convert_dtypes(), sort=False)
        return replace(self, annotator=codes, annotator_names=list(map(str, people)))

    def _named(self, table: object, label_names: Iterable[object] | None) -> "Feedback":
        """The same answers, under the names of ``table``'s rows and columns, or those given."""
        columns = checked_names(column_names(table) or ())
        named = replace(self, more_labels=False, label_names=columns or None)
        ids = row_ids(table)
        if has_named_rows(table):
            named = replace(named, items=ids, in_order=False)
        elif ids:
            named = replace(named, origin=np.fromiter(map(Origin, ids), object)[self.item])
        return named if label_names is None else named.renamed(label_names)

    def renamed(self, label_names: Iterable[object]) -> "Feedback":
        """Give the labels these names: by name if they have the same ones, and else by position."""
        names = checked_names(label_names)
        if len(names) != self.n_labels:
            raise ValueError(f"label_names must list the names of the {self.n_labels} labels.")
        own = self.label_names or names
        if (lookup(own, names) >= 0).all():
            return self.with_labels(names)
        for place, name in enumerate(own):
            if name != names[place] and name in names:
                raise ValueError(
                    f"{name!r} is column {place}, but label_names has it at {names.index(name)}, "
                    "and the other names differ. Give the same names, or leave label_names out."
                )
        return replace(self, label_names=names)

    def with_labels(self, label_names: Sequence[str]) -> "Feedback":
        """The same answers over these labels, which are matched by name if both have names."""
        names = list(label_names)
        if self.label_names is None:
            named = replace(self._numerals_named(names), n_labels=len(names), label_names=names)
            return replace(named, unoffered=np.setdiff1d(range(len(names)), self.offered))
        place = np.append(places(self.label_names, names, "label"), NOBODY)
        return replace(
            self,
            label=place[self.label],
            other=place[self.other],
            unoffered=np.setdiff1d(range(len(names)), place[self.offered]),
            n_labels=len(names),
            label_names=names,
        )

    def _numerals_named(self, names: list[str]) -> "Feedback":
        """Labels without names go by position, but numbers in a table that are all names do not."""
        written = np.zeros(len(self.item), bool) if self.is_numeral is None else self.is_numeral
        used = np.setdiff1d([self.label[written], self.other[written]], [NOBODY])
        place = np.full(self.n_labels + 1, NOBODY)
        place[used] = lookup(list(map(str, used)), names)
        are_names = len(used) > 0 and (place[used] >= 0).all()
        if not (are_names and written.all()):
            self._check_room(len(names))
        if are_names:
            label = np.where(written, place[self.label], self.label)
            other = np.where(written, place[self.other], self.other)
            return replace(self, label=label, other=other, is_numeral=None)
        if len(used) and any(name.isdecimal() for name in names):
            warn(
                f"The feedback's labels {show(used)} are not all among {show(names)}, so they are "
                "read as columns' numbers, from 0. To read them as names, give read_feedback "
                "label_names=."
            )
        return replace(self, is_numeral=None)

    def _check_room(self, n_labels: int) -> None:
        """Labels without names go by position, so there must be that many, or room for more."""
        if n_labels < self.n_labels or (n_labels > self.n_labels and not self.more_labels):
            raise ValueError(
                f"The feedback has {self.n_labels} labels, but {n_labels} are expected. Give it "
                "a column for each, or label_names to match them by."
            )

    def with_items(self, items: Sequence[str]) -> "Feedback":
        """The same answers over items with these ids, in this order."""
        ids = list(map(str, items))
        if self.items is not None and self.items != ids:
            return self.at_rows(places(self.items, ids, "item"), ids)
        if len(self.up_to(len(ids))) != len(ids):
            raise ValueError(
                f"The feedback has {self.n_items} items, not {len(ids)}. To add tables that name "
                "their items in different ways, read each with items=."
            )
        return self.at_rows(np.arange(len(self)), ids)

    def at_rows(self, rows: np.ndarray, ids: list[str]) -> "Feedback":
        """The same answers, with item ``i`` in row ``rows[i]`` of the items that have these ids."""
        skipped = rows[self.skipped]
        if self.others_skipped:
            skipped = np.setdiff1d(np.arange(len(ids)), np.delete(rows, self.skipped))
        moved = replace(self, item=rows[self.item], skipped=skipped, n_items=len(ids), items=ids)
        return replace(moved, more_rows=False, in_order=True)

    def up_to(self, n_items: int) -> "Feedback":
        """The same answers about ``n_items`` rows, if there may be rows that it does not reach."""
        if not self.more_rows or n_items <= len(self):
            return self
        others = np.arange(len(self), n_items if self.others_skipped else 0)
        return replace(self, n_items=n_items, skipped=np.append(self.skipped, others))

    def only(self, answers: np.ndarray) -> "Feedback":
        """The same items and labels, with the answers that a mask or an index selects."""
        names = [name for name in _COLUMNS if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[answers] for name in names})

    def tags(self) -> np.ndarray:
        """Of shape (n, q): true where a tag was given."""
        limits.check_labels("feedback", *self.shape)
        given = np.zeros(self.shape, bool)
        given[self.item[self.kind == Kind.TAG], self.label[self.kind == Kind.TAG]] = True
        return given

    def tag_rates(self) -> np.ndarray:
        """For each label, the share of unskipped items that have it as a tag, from anyone."""
        cells = np.unique((self.item * self.n_labels + self.label)[self.kind == Kind.TAG])
        counts = np.bincount(cells % self.n_labels, minlength=self.n_labels)
        return counts / max(1, self.n_items - len(self.skipped))

    def tag_counts(self) -> np.ndarray:
        """For each item that was not skipped, its number of tags."""
        cells = np.unique((self.item * self.n_labels + self.label)[self.kind == Kind.TAG])
        return np.delete(np.bincount(cells // self.n_labels, minlength=self.n_items), self.skipped)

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
            index = np.asarray(rows)
            reach = index.size if index.dtype == bool else index.max(initial=-1) + 1
            self = self.up_to(int(reach))
        chosen = np.atleast_1d(np.arange(self.n_items)[rows])  # type: ignore[index]
        kept = self._by_item[chosen].tocoo()
        return replace(
            self.only(kept.col),
            item=kept.row.astype(np.int64),
            n_items=len(chosen),
            more_rows=False,
            is_part=True,
            skipped=np.flatnonzero(np.isin(chosen, self.skipped)),
            items=None if self.items is None else [self.items[row] for row in chosen],
        )

    def __add__(self, more: "Feedback") -> "Feedback":
        if not isinstance(more, Feedback):
            return NotImplemented
        parts = [self.up_to(len(more)), more.up_to(len(self))]
        names = union(self.label_names, more.label_names)
        if all(map(str.isdecimal, names)) and names:  # Unnamed labels go by their numbers.
            numbers = [str(j) for p in parts if not p.label_names for j in range(p.n_labels)]
            names = union(numbers, names)
        if names:
            parts = [part.with_labels(names) for part in parts]
        for part in parts:
            part._check_room(max(parts[0].n_labels, parts[1].n_labels))
        ids = self.items
        if self.items != more.items:
            ids = union(self.items, more.items)
            _warn_of_positions(*parts)
            parts = [part.with_items(ids) for part in parts]
        if len(parts[0]) != len(parts[1]):
            raise ValueError(
                f"Feedback about {len(self)} items cannot be added to feedback about {len(more)}. "
                "Give both a row for every item."
            )
        people = union(self.annotator_names, more.annotator_names)
        place = np.append(places(more.annotator_names, people, "annotator"), NOBODY)
        parts[1] = replace(parts[1], annotator=place[more.annotator])
        columns = {name: _joined(parts, name) for name in _COLUMNS}
        taggers = [part for part in parts if part.tagging]
        skipped = [part.skipped for part in taggers] or [self.skipped]
        q = max(part.n_labels for part in parts)
        return replace(
            parts[0],
            **columns,  # type: ignore[arg-type]
            n_labels=q,
            unoffered=np.setdiff1d(range(q), np.append(parts[0].offered, parts[1].offered)),
            annotator_names=people,
            tagging=self.tagging or more.tagging,
            more_labels=self.more_labels and more.more_labels,
            more_rows=self.more_rows and more.more_rows,
            others_skipped=bool(taggers) and all(part.others_skipped for part in taggers),
            in_order=self._stays_in_order(more, ids),
            skipped=np.intersect1d(skipped[0], skipped[-1]),
        )

    def _stays_in_order(self, more: "Feedback", ids: list[str] | None) -> bool:
        """Whether the rows of a sum, which has those ids, are known to follow ``X``."""
        if ids is None:
            return self.in_order and more.in_order
        return any(part.in_order and part.items == ids for part in (self, more))

    def to_frame(self) -> pd.DataFrame:
        """One row an answer, as :func:`~pro_companion.read_feedback` takes it.

        The columns are ``item``, ``label``, ``answer`` (tag, yes, no, beats or same), ``other``
        (the second label of a comparison) and ``annotator``; and ``key``, for answers from sheets.
        """
        labels = np.array([*(self.label_names or map(str, range(self.n_labels))), None], object)
        words = np.array([kind.name.lower() for kind in Kind], object)
        columns = {
            "item": self.item if self.items is None else np.array(self.items, object)[self.item],
            "label": labels[self.label],
            "answer": words[self.kind],
            "other": labels[self.other],
            "annotator": np.array([*self.annotator_names, None], object)[self.annotator],
        }
        keys = [] if self.origin is None else [origin and origin.key for origin in self.origin]
        return pd.DataFrame(columns | {"key": keys} if any(keys) else columns)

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


_COLUMNS = ("item", "kind", "label", "other", "annotator", "origin", "is_numeral")


def _warn_of_positions(first: Feedback, second: Feedback) -> None:
    """Warn if rows' numbers are to stand for ids whose order nobody has stated."""
    named, numbered = (first, second) if first.items else (second, first)
    origins = [None] if numbered.origin is None else numbered.origin
    has_keys = all(origin and origin.key for origin in origins)
    if numbered.items is None and len(numbered.item) and not (named.in_order or has_keys):
        warn(
            "Of the two sets of feedback only one has ids, so they are matched by position. Give "
            "both the ids of X, in order: read_feedback(..., items=ids) or with_items(ids)."
        )


def _joined(parts: list[Feedback], name: str) -> np.ndarray | None:
    """One column of all the parts. Where a part lacks it, its answers have None, or false."""
    columns = [getattr(part, name) for part in parts]
    present = [column for column in columns if column is not None]
    if not present:
        return None
    for at, part in enumerate(parts):
        if columns[at] is None:
            columns[at] = np.full(len(part.item), None, present[0].dtype)
    return np.concatenate(columns)
