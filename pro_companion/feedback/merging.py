"""Joining two sets of feedback, or several labels, so that no answer counts twice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._support.names import lookup, rows_by_id
from .kinds import COLUMNS, NOBODY, Kind

if TYPE_CHECKING:
    from .table import Feedback


def joined(first: Feedback, second: Feedback) -> Feedback:
    """``first + second``."""
    first, second = _on_the_same_items(*_on_the_same_labels(first, second))
    people = _union(first.annotator_names, second.annotator_names)
    person = np.append(lookup(second.annotator_names, people), NOBODY)
    parts = [first, replace(second, annotator=person[second.annotator])]
    taggers = [part for part in parts if part.tagging]
    skipped = [part.skipped for part in taggers] or [first.skipped]
    q = max(first.n_labels, second.n_labels)
    offered = np.append(first.offered, second.offered)
    both = replace(
        first,
        **{name: _column(parts, name) for name in COLUMNS},  # type: ignore[arg-type]
        n_labels=q,
        annotator_names=people,
        tagging=bool(taggers),
        more_labels=first.more_labels and second.more_labels,
        skipped=np.intersect1d(skipped[0], skipped[-1]),
        unoffered=np.setdiff1d(np.arange(q * bool(taggers)), offered),
        others_skipped=bool(taggers) and all(part.others_skipped for part in taggers),
    )
    return both.only(unrepeated(both, len(first.item)))


def unrepeated(feedback: Feedback, later: int | None = None) -> np.ndarray:
    """Flag the answers that count. A named person's answer counts once.

    Of the answers that name nobody, those from ``later`` on are a second table. What it shares with
    the first is a repeat, unless the two disagree somewhere: then they are different people's.
    """
    f = feedback
    question = _codes(_subjects(f), np.maximum(f.label, f.other), np.minimum(f.label, f.other))
    question = _codes(question, f.kind == Kind.TAG)
    answer = _codes(question, f.kind, (f.kind == Kind.BEATS) & (f.other < f.label), f.annotator)
    kept = f.annotator == NOBODY
    first, second = np.split(np.flatnonzero(kept), [kept[:later].sum()])
    kept[np.unique(answer, return_index=True)[1]] = True
    if len(first) and len(second):
        answer = _groups(answer)
        before = np.bincount(answer[first], minlength=len(answer))[answer]
        after = np.bincount(answer[second], minlength=len(answer))[answer]
        if not np.isin(question[before > after], question[after > before]).any():
            kept[second] = _turns(answer[second]) >= before[second]
    return kept


def merged(feedback: Feedback, target: np.ndarray) -> np.ndarray:
    """Flag the answers that hold once label ``j`` is part of ``target[j]``, or retired (-1)."""
    f = feedback
    parts = np.append(np.bincount(target + 1)[target + 1] * (target >= 0), 1)
    whole = _groups(_subjects(f), target[f.label], f.kind)
    part = _groups(whole, f.label)
    # One person's yeses to two parts are one yes.
    turn = _turns(_groups(part, f.annotator))
    is_yes = (f.kind <= Kind.YES) & (_turns(_groups(whole, f.annotator, turn)) == 0)
    # There are as many noes as the part with the fewest has.
    noes = pd.DataFrame({"part": part, "rank": np.bincount(part)[part] * len(part) + part})
    is_no = (f.kind == Kind.NO) & (noes["rank"] == noes.groupby(whole)["rank"].transform("min"))
    is_no &= noes.groupby(whole)["part"].transform("nunique") == parts[f.label]
    is_unchanged = (parts[f.label] == 1) & (parts[f.other] == 1)
    return is_unchanged | (parts[f.label] > 1) & (is_yes | is_no.to_numpy())


def _subjects(feedback: Feedback) -> np.ndarray:
    """A number for each answer's item. Until they meet ``X``, a row may stand for several."""
    if feedback.origin is None:
        return feedback.item
    codes, origins = pd.factorize(feedback.origin, size_hint=1)
    marks, _ = pd.factorize(np.array([*(origin.mark for origin in origins), ""], object))
    return _codes(feedback.item, marks[codes]) if marks.any() else feedback.item


def _codes(first: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """A number for each distinct row of some columns of whole numbers, each at least -1."""
    codes = first.copy()
    for column in columns:
        base = int(column.max(initial=0)) + 2
        if int(codes.max(initial=0)) * base > 2**62:
            codes = _groups(codes)
        codes *= base
        codes += column
    return codes


def _groups(*columns: np.ndarray) -> np.ndarray:
    """The same, counted from 0."""
    return pd.factorize(_codes(*columns))[0]


def _turns(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many of its group come before it."""
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()


def _union(first: Sequence[str] | None, second: Sequence[str] | None) -> list[str]:
    """The first names, and then those of the second that are new."""
    old = list(dict.fromkeys(first or ()))
    more = list(dict.fromkeys(second or ()))
    return old + [more[at] for at in np.flatnonzero(lookup(more, old) < 0)]


def _on_the_same_labels(*parts: Feedback) -> list[Feedback]:
    names = _union(parts[0].label_names, parts[1].label_names)
    if names and all(map(str.isdecimal, names)):  # Unnamed labels go by their numbers.
        numbers = [str(j) for p in parts if not p.label_names for j in range(p.n_labels)]
        names = _union(numbers, names)
    if names:
        return [part.with_labels(names) for part in parts]
    for part in parts:
        part._check_room(max(parts[0].n_labels, parts[1].n_labels))
    return list(parts)


def _on_the_same_items(first: Feedback, second: Feedback) -> tuple[Feedback, Feedback]:
    """Both over the items of their sum. The first also says how those are known."""
    if not any(part.items and part.in_order for part in (first, second)):
        first, second = (
            _with_any_ids(a) if b.items else a for a, b in [(first, second), (second, first)]
        )
    ids = first.items if first.items == second.items else _union(first.items, second.items)
    sources = [part for part in (first, second) if part.items == ids]
    in_order = any(part.in_order for part in sources)
    index = next((part.index for part in sources if part.index is not None), None)
    if first.items != second.items:
        first, second = (part.with_items(ids or ()) for part in (first, second))
    elif (rows := rows_by_id(second.index, first.index, "the second feedback")) is not None:
        second = second.at_rows(rows, len(first))
    first, second = first.up_to(len(second)), second.up_to(len(first))
    if len(first) != len(second):
        raise ValueError(
            f"Feedback about {len(first)} items cannot be added to feedback about {len(second)}. "
            "Give both a row for every item, or read both with items=."
        )
    return replace(first, in_order=in_order, index=index), second


def _with_any_ids(part: Feedback) -> Feedback:
    """Beside ids in no stated order, rows' numbers can stand only for answers that have keys."""
    if part.items:
        return part
    origins = [None] * len(part.item) if part.origin is None else part.origin
    if not all(origin and origin.key for origin in origins):
        raise ValueError(
            "Of the two sets of feedback only one has ids. Give both the ids of X, in order: "
            "read_feedback(..., items=ids), or feedback.with_items(ids)."
        )
    rows, item = np.unique(part.item, return_inverse=True)
    ids = list(map(str, rows))
    return replace(part, item=item, n_items=len(ids), items=ids, in_order=False, skipped=rows[:0])


def _column(parts: list[Feedback], name: str) -> np.ndarray | None:
    """One column of all the parts. Where a part lacks it, its answers have None."""
    if all(getattr(part, name) is None for part in parts):
        return None
    columns = ((getattr(part, name), len(part.item)) for part in parts)
    return np.concatenate([np.full(n, None) if column is None else column for column, n in columns])
