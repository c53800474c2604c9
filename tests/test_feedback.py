from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from pro_companion import Feedback
from pro_companion.feedback import Kind

NAMES = ["sky", "snow", "sun"]
NAN = np.nan


def rows(feedback):
    return sorted(map(tuple, feedback.to_frame().fillna("").values.tolist()))


def mixed(seed, n=12, q=4):
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(np.tile(np.arange(q), (n, 3, 1)), axis=2)[..., :2]
    said = rng.choice([0, 1, NAN], (n, q))
    return (
        Feedback.from_comparisons(pairs, rng.random((n, 3)) < 0.3, rng.choice(["a", "b"], (n, 3)))
        + Feedback.from_tags(rng.random((n, q)) < 0.3)
        + Feedback.from_answers(said, rng.choice(["c", "b"], n))
    )


def test_every_kind_of_answer_becomes_a_row():
    pairs = [[(0, 1), (2, 1)], []]
    feedback = (
        Feedback.from_comparisons(pairs, [[False, True], []], [["p", "q"], []], NAMES)
        + Feedback.from_tags([[0, 0, 0], [0, 1, 0]])
        + Feedback.from_answers([[NAN, 0, NAN], [1, NAN, NAN]], "q")
    )
    assert rows(feedback) == [
        (0, "sky", "beats", "snow", "p"),
        (0, "snow", "no", "", "q"),
        (0, "sun", "same", "snow", "q"),
        (1, "sky", "yes", "", "q"),
        (1, "snow", "tag", "", ""),
    ]
    assert "1 tags, 2 yes/no answers, 2 comparisons" in repr(feedback)


@pytest.mark.parametrize(
    "form",
    [
        scipy.sparse.csc_matrix,
        lambda t: scipy.sparse.csr_array(2 * t - 1),
        torch.tensor,
        pd.DataFrame,
    ],
)
def test_tags_may_come_in_any_table(form):
    tags = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 0]])
    assert rows(Feedback.from_tags(form(tags))) == rows(Feedback.from_tags(tags))


def test_missing_values_of_pandas_mean_not_asked_and_nobody():
    said = pd.DataFrame({"sky": [True, None], "sun": [None, False]}, dtype="boolean")
    feedback = Feedback.from_answers(said, annotators=[7, None])
    assert rows(feedback) == [(0, "sky", "yes", "", "7"), (1, "sun", "no", "", "")]


@pytest.mark.parametrize("seed", range(5))
def test_rows_keep_their_own_answers(seed):
    feedback = mixed(seed)
    chosen = np.random.default_rng(seed).integers(12, size=20)
    expected = [
        (new, *r[1:]) for new, old in enumerate(chosen) for r in rows(feedback) if r[0] == old
    ]
    assert rows(feedback[chosen]) == sorted(expected)
    assert rows(feedback[np.arange(12) < 5]) == rows(feedback[:5])


def test_scikit_learn_splits_it_with_the_features():
    feedback = mixed(0)
    train, _, part, _ = train_test_split(np.arange(12), feedback, random_state=0)
    assert rows(part) == rows(feedback[train])


def test_an_untagged_item_stays_open_to_tagging():
    assert Feedback.from_tags([[1, 0], [0, 0]])[[1]].tagging
    assert not Feedback.from_answers([[1, 0]]).tagging


def test_sums_match_labels_and_items_by_name():
    first = pd.DataFrame({"sky": [1, 0], "sun": [0, 0]}, index=["a", "b"])
    second = pd.DataFrame({"snow": [NAN, 0], "sky": [1, NAN]}, index=["b", "a"])
    both = Feedback.from_tags(first) + Feedback.from_answers(second)
    assert both.label_names == ["sky", "sun", "snow"] and both.items == ["a", "b"]
    assert [r[:3] for r in rows(both)] == [
        ("a", "sky", "tag"),
        ("a", "snow", "no"),
        ("b", "sky", "yes"),
    ]


def test_names_beat_positions():
    frame = pd.DataFrame({"sun": [1], "sky": [0]})
    assert Feedback.from_tags(frame, label_names=["sky", "sun"]).label.tolist() == [1]
    for names in ["sky", "moon"], ["soleil", "ciel"]:
        with pytest.raises(ValueError, match=r"'sun'.* is not among"):
            Feedback.from_tags(frame, label_names=names)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Feedback.from_answers([[1, -1]]), r"yes_no\[0, 1\] is -1"),
        (lambda: Feedback.from_answers(scipy.sparse.eye(2)), "sparse"),
        (lambda: Feedback.from_tags(2 * scipy.sparse.eye(2)), "coded 0/1"),
        (lambda: Feedback.from_tags([[1, 0]], label_names=NAMES), "2 labels, but 3"),
        (lambda: Feedback.from_comparisons([[], [(0, 1), (2, 2)]]), r"comparisons\[1, 1\]"),
        (lambda: Feedback.from_comparisons([[(0, 3)]], label_names=NAMES), "the last is 2"),
        (lambda: Feedback.from_comparisons([[(0, 1)]], ties=[[0, 1]]), "row by row"),
        (lambda: Feedback.from_comparisons([[(0, 1)]], ties=np.ones(1)), "row by row"),
        (lambda: Feedback.from_comparisons([[(0, 1)]], ties=[[2]]), "True or False"),
        (lambda: Feedback.from_comparisons([[(0, 1)]], annotators=["a", "b"]), "annotators must"),
        (lambda: Feedback.from_tags([[1, 0]]) + Feedback.from_tags(np.eye(2)), "about 1 items"),
        (
            lambda: Feedback.from_tags([[1, 0]]) + Feedback.from_answers([[1, 0, 0]]),
            "2 labels, but 3",
        ),
        (lambda: Feedback.from_tags([[1, 0]]).with_labels(NAMES), "2 labels, but 3"),
        (
            lambda: Feedback.from_tags([[1, 0]], ["a", "b"]).with_labels(["a", "c"]),
            "'b' is not among",
        ),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_skipped_items_follow_their_rows_and_count_for_no_rate():
    table = pd.DataFrame([[1, 0], [0, 0], [0, 0], [1, 1]], list("abcd"))
    tags = Feedback.from_tags(table, skipped=[False, True, False, False])
    assert tags.tag_rates().tolist() == [2 / 3, 1 / 3] and tags.tag_matrix().sum(1).tolist() == [
        1,
        0,
        0,
        2,
    ]
    assert tags[[3, 1, 1, 2]].skipped.tolist() == [1, 2]
    assert tags.with_items(list("dcba")).skipped.tolist() == [2]
    checks = Feedback.from_answers(pd.DataFrame([[1, NAN]], ["b"]))
    assert (checks + tags).skipped.tolist() == [0] and (tags + checks).skipped.tolist() == [1]
    assert not len((tags + Feedback.from_tags(table)).skipped)


@pytest.mark.parametrize(
    ("skipped", "fault"),
    [([1], "some of the 2 items"), ([0, 1], "True or False"), ([True, False], r"skipped\[0\]")],
)
def test_skipped_must_flag_blank_rows(skipped, fault):
    with pytest.raises(ValueError, match=fault):
        Feedback.from_tags([[1, 0], [0, 0]], skipped=skipped)


def test_answers_stay_in_the_order_given():
    feedback = mixed(0)
    assert feedback[::-1][::-1].to_frame().equals(feedback.to_frame())
    assert feedback.kind[0] >= Kind.BEATS and feedback.kind[-1] in (Kind.YES, Kind.NO)


@pytest.mark.parametrize("seed", range(5))
def test_feedback_added_to_itself_or_to_a_part_of_itself_is_unchanged(seed):
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(np.tile(np.arange(4), (12, 9, 1)), axis=2)[..., :2]  # Some twice.
    feedback = mixed(seed) + Feedback.from_comparisons(pairs, rng.random((12, 9)) < 0.3)
    part = feedback.only(rng.random(len(feedback.item)) < 0.5)
    assert rows(feedback + feedback) == rows(feedback + part) == rows(feedback)
    assert len((part + feedback).item) == len(feedback.item)


def test_unnamed_raters_who_disagree_somewhere_are_different_people():
    first, second = Feedback.from_answers([[1, 0, 1]]), Feedback.from_answers([[1, 0, 0]])
    assert len((first + second).item) == 6 == len((first + second + second).item)
    assert len((Feedback.from_answers([[1, 0, 1]], "p") + first).item) == 6
    flipped = Feedback.from_comparisons([[(0, 1), (1, 0)] * 2], [[0, 0, 1, 1]], "p")
    assert [row[2] for row in rows(flipped + flipped)] == ["beats", "same", "beats"]


def test_a_label_that_the_taggers_did_not_have_is_unoffered():
    table = pd.DataFrame({"sun": [1, 0], "sky": [0, 0]})
    tags = Feedback.from_tags(table)
    checks = Feedback.from_answers(pd.DataFrame({"snow": [1, 0]}))
    for wider in (
        Feedback.from_tags(table, NAMES),
        tags + checks,
        checks + tags,
        (tags + checks)[[1]],
    ):
        assert [wider.label_names[j] for j in wider.unoffered] == ["snow"]
    assert not len((tags + checks + Feedback.from_tags(pd.DataFrame({"snow": [0, 0]}))).unoffered)
    assert (tags + checks).relabel({"sky": None}).unoffered.tolist() == [1]


@given(
    st.integers(0, 10**6), st.lists(st.sampled_from(["0", "x", "y", None]), min_size=4, max_size=4)
)
def test_relabel_is_what_a_plain_loop_gives(seed, targets):
    rng = np.random.default_rng(seed)
    feedback = mixed(seed) + Feedback.from_answers(rng.choice([0, 0, 1, NAN], (12, 4)), "d")
    new = dict(zip("0123", targets, strict=True))
    parts = Counter(targets)
    said = rows(feedback)
    noes = Counter((item, label) for item, label, answer, *_ in said if answer == "no")
    expected, fewest = set(), {}
    for item, label, answer, other, person in said:
        if new[label] and answer in ("tag", "yes"):
            expected.add((item, new[label], answer, "", person))
        elif new[label] and answer == "no":
            fewest[item, new[label]] = min(noes[item, j] for j in new if new[j] == new[label])
        elif other and all(new[j] and parts[new[j]] == 1 for j in (label, other)):
            expected.add((item, new[label], answer, new[other], person))
    found = rows(feedback.relabel(new))
    assert [row for row in found if row[2] != "no"] == sorted(expected)
    assert Counter(row[:2] for row in found if row[2] == "no") == +Counter(fewest)


def test_relabel_keeps_the_labels_order_and_refuses_a_stranger():
    feedback = Feedback.from_answers([[0, 0, 1], [0, 1, 0]], label_names=NAMES)
    merged = feedback.relabel({"sun": "sky"})
    assert merged.label_names == ["sky", "snow"]
    assert [row[:3] for row in rows(merged) if row[1] == "sky"] == [
        (0, "sky", "yes"),
        (1, "sky", "no"),
    ]
    with pytest.raises(ValueError, match="relabel: 'moon' is not among"):
        feedback.relabel({"moon": "sky"})
