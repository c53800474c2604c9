"""An answer reaches the item and the label that it was about, or an error says why not."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

import pro_companion as pc
from pro_companion.estimators.inputs import for_rows, items_of, score_matrix
from pro_companion.feedback.sheets import sheet

pytestmark = pytest.mark.filterwarnings("error")

N = 12
LABELS = [f"about item {i}" for i in range(N)]  # So every answer says where it belongs.
FEATURES = np.random.default_rng(0).normal(size=(N + 3, 4))
TEXTS = [
    *("=SUM(A1)", "-5 degrees", "@home", "007", "NA", 'a "b" , c', "two\r\nlines", " padded "),
    *("cre\u0300me", "x;y\tz", "item,label", "nul\0" + "long " * 30_000, "new", "newer", "newest"),
]
IDS = {
    "none": None,
    "from 1": np.arange(1, N + 4),
    "from 0, shuffled": np.random.default_rng(1).permutation(N + 3),
    "long numbers": 10**18 + np.arange(N + 3),
    "leading zeros": ["0" * (i % 3) + str(i // 3) for i in range(N + 3)],
    "accents": [f"ne\u0301e {i}" for i in range(N + 3)],
    "spaces": [f" {i // 2}" + " " * (i % 2) for i in range(N + 3)],
    "odd": [*TEXTS[:11], "1e3", "-a", "3/4", "True"],
}
CONTENTS = {
    "features": FEATURES,
    "texts": np.array(TEXTS, object),
    "paths": np.array([Path("photos", "abc"[i % 3], f"{i // 3}.jpg") for i in range(N + 3)]),
}


def inputs(contents, ids, order):
    values = CONTENTS[contents][order]
    if IDS[ids] is None:
        return values if values.ndim == 2 else list(values)
    index = [IDS[ids][i] for i in order]
    return pd.DataFrame(values, index) if values.ndim == 2 else pd.Series(values, index)


def filled(X, order, rows):
    return sheet(items_of(X), rows, [LABELS[order[row]] for row in rows]).assign(answer="y")


def through_a_spreadsheet(table):
    """Numbers lose their zeros and their last digits, and the code page loses letters."""
    rows = csv.reader(io.StringIO(table.to_csv(index=False), newline=""))
    text = io.StringIO(newline="")
    for row in rows:
        cells = [f"{float(c):.6G}" if re.fullmatch(r" *\d+(e\d)? *", c) else c for c in row]
        csv.writer(text, delimiter=";").writerow(cells)
    return text.getvalue().encode("cp1252", "replace")


SAVED = [
    lambda table: table.to_csv(index=False).encode(),
    lambda table: table.to_csv().encode("utf-8-sig"),
    lambda table: table.iloc[::-1, ::-1].to_csv(sep="\t", index=False).encode("utf-16"),
    lambda table: ("Round 2\n\n" + table.rename(columns=str.title).to_csv(index=False)).encode(),
    lambda table: pd.read_csv(io.StringIO(table.to_csv(index=False))).to_csv().encode(),
    through_a_spreadsheet,
]


def met(feedback, X):
    return for_rows(feedback, items_of(X, feedback))


def rows(feedback, X):
    return met(feedback, X).item.tolist()


def reached(feedback, X, order):
    """Whether each answer lies in the row of the item that its label names."""
    found = met(feedback, X).with_labels(LABELS)
    return len(found.item) > 0 and np.array_equal(np.asarray(order)[found.item], found.label)


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("contents", CONTENTS)
def test_sheets_find_their_items_however_they_were_saved(contents, ids, tmp_path):
    rng = np.random.default_rng([len(contents), len(ids)])
    for saved in SAVED:
        files = [tmp_path / "1.csv", tmp_path / "2.csv"]
        for file, order in zip(files, (np.arange(N), rng.permutation(N)), strict=True):
            X = inputs(contents, ids, order)
            file.write_bytes(saved(filled(X, order, rng.choice(N, 8))))
        order = rng.permutation(N + 3)
        X = inputs(contents, ids, order)
        assert reached(pc.read_feedback(files), X, order)
        if IDS[ids] is not None or contents != "features":
            given = X if IDS[ids] is None else X.index
            assert reached(pc.read_feedback(files, items=given), FEATURES[order], order)


@pytest.mark.parametrize("contents", CONTENTS)
@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("new_ids", ["same", "none", "other"])
@pytest.mark.parametrize("change", ["none", "rescaled features", "an item is gone"])
def test_a_sheet_is_matched_just_when_something_identifies_its_items(
    contents, ids, new_ids, change
):
    rng = np.random.default_rng(0)
    first = rng.permutation(N)
    feedback = pc.read_feedback(filled(inputs(contents, ids, first), first, [0, 4, 7]))
    order = rng.permutation(N + 3)
    order = order[order != first[4]] if change == "an item is gone" else order
    X = inputs(
        "features" if "features" in change else contents,
        ids if new_ids == "same" else "none",
        order,
    )
    X = 2 * X if "features" in change else X
    if new_ids == "other":
        X = pd.DataFrame(X, [f"other {i}" for i in order])
    if change == "none" or ("features" in change and new_ids == "same" and ids != "none"):
        assert reached(feedback, X, order)
    else:
        with pytest.raises(ValueError, match="not found"):
            met(feedback, X)


def test_an_id_that_now_has_another_text_is_refused():
    X = pd.Series(["rain", "sun"], ["a", "b"])
    table = filled(X, range(2), [1])
    for said in table, table.drop(columns="key"):
        for items in None, X.index:
            with pytest.raises(ValueError, match="'sun' is not found, or has changed"):
                met(pc.read_feedback(said, items), X.replace("sun", "fog"))
    assert rows(pc.read_feedback(table.drop(columns="key"), ignore=["text"]), X + "!") == [1]


@pytest.mark.parametrize("ids", ["none", "odd"])
def test_a_sheet_shows_the_text_and_saves_no_formula(ids):
    X = inputs("texts", ids, np.arange(N))
    labels = ["+size", "'=x", "x\r=1", "1.1", "1.10", "07"]
    table = sheet(items_of(X), np.arange(N), labels * 2).assign(answer="no")
    assert table["text"][0] == "=SUM(A1)" and table["text"][5] == TEXTS[5]
    assert table["item"][0] == (0 if ids == "none" else "=SUM(A1)")
    written = pd.concat([table]).to_csv(index=False)
    cells = [cell for row in csv.reader(io.StringIO(written, newline="")) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    workbook = io.BytesIO()
    table.to_excel(workbook, index=False)
    for source in (
        table,
        pd.read_csv(io.StringIO(written)),
        io.BytesIO(through_a_spreadsheet(table)),
    ):
        assert pc.read_feedback(source).to_frame()["label"].tolist() == labels * 2
    assert not pd.read_excel(workbook)["text"].isna().drop(4).any()  # A formula has no value.


def test_a_sheet_that_nobody_filled_in_has_no_answer():
    blank = sheet(items_of(TEXTS), np.arange(3), LABELS[:3], descriptions={LABELS[0]: "no"})
    for table in blank, blank.drop(columns="answer"):
        assert not len(pc.read_feedback(io.StringIO(table.to_csv())).item)
        with pytest.raises(ValueError, match="does 'fits' say"):
            pc.read_feedback(table.assign(fits=["x", "", "x"]))


def test_tags_stay_in_their_rows_while_an_older_sheet_s_answers_move():
    old, new = TEXTS[:4], ["first", *TEXTS[:4]]
    checks = pc.read_feedback(filled(old, range(4), [0, 3]), label_names=LABELS)
    assert rows(pc.Feedback.from_tags(np.eye(5, N), LABELS) + checks, new) == [0, 1, 2, 3, 4, 1, 4]


def test_features_are_known_in_any_form_and_changed_ones_need_a_word():
    X = FEATURES.clip(0)
    table = filled(X, range(N), [1, 5])
    assert rows(pc.read_feedback(table), scipy.sparse.csr_array(X[::-1].astype("f4"))) == [13, 9]
    with pytest.raises(ValueError, match=r"not found.*items=len\(X\)"):
        met(pc.read_feedback(table), X + 1)
    assert rows(pc.read_feedback(table, items=N + 3), X + 1) == [1, 5]
    assert rows(pc.read_feedback(table, items=N + 3), X[::-1]) == [13, 9]


def test_photographs_are_found_in_a_folder_that_has_moved():
    paths = list(CONTENTS["paths"])
    moved = [Path("/elsewhere", path) for path in paths[::-1]]
    assert reached(pc.read_feedback(filled(paths, range(N), [0, 4])), moved, range(N + 2, -1, -1))


def answers(items, **more):
    return pd.DataFrame({"item": items, "label": "sky", "answer": "yes", **more})


NUMBERED = pd.DataFrame(FEATURES[:4], [1, 2, 3, 4])


def test_whole_numbers_are_ids_if_x_has_ids_and_else_rows():
    assert rows(pc.read_feedback(answers([2, 3])), NUMBERED) == [1, 2]
    assert rows(pc.read_feedback(answers([2, 3])), FEATURES) == [2, 3]
    assert rows(pc.read_feedback(answers([2]), items=NUMBERED.index), FEATURES[:4]) == [1]
    assert rows(pc.read_feedback(answers([2]), items=4), NUMBERED) == [2]
    assert rows(pc.Feedback.from_tags(pd.DataFrame(np.eye(4), [4, 3, 2, 1])), NUMBERED) == [
        3,
        2,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("feedback", "X", "message"),
    [
        (lambda: pc.read_feedback(answers([0, 2])), NUMBERED, "not found: '0'"),
        (lambda: pc.read_feedback(answers([2, 4])), FEATURES[:4], "not found: '4'"),
        (lambda: pc.read_feedback(answers([0, "1a", 2])), FEATURES[:3], "not found: '1a'"),
        (lambda: pc.read_feedback(answers(["b", "a"])), FEATURES[:2], "'b'.*no ids.*items=ids"),
        (lambda: pc.read_feedback(answers([2]), range(2, 6)), NUMBERED, "not found: '5'"),
        (lambda: pc.read_feedback(answers([2], id=[3])), NUMBERED, "which is another item's"),
        (
            lambda: pc.read_feedback(answers(["b"])) + pc.read_feedback(answers([0])),
            None,
            "only one",
        ),
        (lambda: pc.Feedback.from_tags(pd.DataFrame(np.eye(4), range(5, 9))), NUMBERED, "'5'"),
        (lambda: pc.read_feedback(answers(["b", "a"]))[[1]], pd.DataFrame(FEATURES)[1:2], "'a'"),
    ],
)
def test_nothing_falls_back_on_position(feedback, X, message):
    with pytest.raises(ValueError, match=message):
        met(feedback(), X)


@pytest.mark.parametrize("form", [list, pd.Series, pa.array, lambda t: pa.table({"text": t})])
def test_items_that_are_texts_are_matched_by_text(form):
    X = form(["rain", "sun", "cafe\u0301 ", "rain"])
    numbered = [answers([7, 8], text=text) for text in (["café", "rain"], ["7: café", "8: rain"])]
    numbered.append(answers(["t1", "t2"], text=["café", "rain"]))
    for table in (answers(["café", "rain"]), *numbered):
        assert rows(pc.read_feedback(table), X) == [2, 0]
    for items in None, ["sun", "fog", "rain", "café"]:
        with pytest.raises(ValueError, match="not found: 'fog'"):
            met(pc.read_feedback(answers(["sun", "fog"]), items), X)


def test_a_caption_beside_a_photograph_is_not_its_path():
    assert rows(pc.read_feedback(answers(["b.jpg"], text="a dog")), ["x/a.jpg", "x/b.jpg"]) == [1]


def test_both_sides_are_normalised_alike():
    odd = unicodedata.normalize("NFD", "été ")
    X = pd.DataFrame(FEATURES[:2], ["x", odd])
    found = met(pc.read_feedback(answers([odd], label=odd)), X).with_labels(["sky", odd])
    assert (found.item.tolist(), found.label.tolist(), found.items) == ([1], [1], ["x", odd])
    scores = pd.DataFrame([[1, 2], [3, 4]], ["été", "x"], ["été", "sky"])
    assert score_matrix(scores, "scores", items_of(X), ["sky", odd]).tolist() == [[4, 3], [2, 1]]


def test_numbers_in_a_table_are_labels_names_if_those_are_numbers():
    written = pc.read_feedback(answers([0, 1], label=[0, 10]))
    assert written.with_labels(["10", "5", "0"]).label.tolist() == [2, 0]
    written = pc.read_feedback(answers([0, 1], label=[0, 2]))
    assert written.with_labels(["a", "b", "c"]).label.tolist() == [0, 2]
    with pytest.raises(ValueError, match="names or columns"):
        (pc.Feedback.from_tags([[1, 0, 0], [0, 0, 0]]) + written).with_labels(["2", "0", "1"])
    with pytest.raises(ValueError, match="'0' is not among"):
        written.with_labels(["1", "2", "3"])


@pytest.mark.parametrize("dtype", [object, "boolean", "Int64"])
def test_pandas_missing_value_is_not_asked(dtype):
    said = pd.DataFrame([[True, pd.NA], [pd.NA, False]]).astype(dtype)
    for table in (said, said.to_numpy(), said.to_numpy().tolist()):
        assert pc.Feedback.from_answers(table).kind.tolist() == [1, 2]
    assert len(pc.read_feedback(answers([0, 1], answer=said[0])).item) == 1


@pytest.fixture(scope="module")
def machine():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), range(1, 31))
    said = pc.Feedback.from_answers((X > 0).to_numpy(), "machine", ["sky", "sun"])
    return pc.LabelRanker(kernel="linear", l2=1, random_state=0).fit(X, said), X, said


def test_the_model_s_sheets_come_back_to_the_same_ids(machine):
    model, X, _ = machine
    for table in (model.next_questions(X, n=9), model.suggest_tags(X, n=9)):
        assert (table["id"].astype(int) == X.index[table["item"]]).all()
        feedback = pc.read_feedback(table.assign(answer="no"), items=X.index[::-1])
        assert feedback.to_frame()["item"].tolist() == table["id"].tolist()


def test_questions_for_chosen_labels_and_about_a_machine_s_answers(machine):
    model, X, said = machine
    with pytest.warns(UserWarning, match="Nothing is left.*recheck=.*'machine'") as caught:
        assert model.next_questions(X, said).empty
    assert caught[0].filename == __file__
    first = model.next_questions(X, said, 10, labels=["sun"], recheck="machine")
    assert first["label"].tolist() == ["sun"] * 10
    said += pc.read_feedback(first.assign(answer="yes"))
    assert len(model.next_questions(X, said, recheck=["machine"])) == 50
    with pytest.raises(ValueError, match="labels: 'fog' is not among"):
        model.next_questions(X, labels=["fog"])


@pytest.mark.parametrize("contents", ["texts", "features"])
def test_a_sheet_follows_its_items_when_ids_are_dealt_out_again(contents):
    table = filled(inputs(contents, "from 1", range(N)), range(N), [1, 5])
    X = inputs(contents, "from 1", [N, *range(N)]).set_axis(range(1, N + 2))
    assert rows(pc.read_feedback(table, items=X.index), X) == [2, 6]


def test_sheets_keep_their_keys_in_a_frame_a_split_and_beside_other_tables():
    order = list(range(N))[::-1]
    texts = inputs("texts", "none", order)
    table = filled(inputs("texts", "none", range(N)), range(N), [1, 5])
    assert reached(pc.read_feedback(pc.read_feedback(table).to_frame()), texts, order)
    assert pc.read_feedback(table)[[N - 1, 5]].item.tolist() == [1]
    found = pd.DataFrame({"text": [TEXTS[2]], "label": LABELS[2], "answer": "yes"})
    assert reached(pc.read_feedback([table, found]), texts, order)
    assert reached(pc.read_feedback(found) + pc.read_feedback(table), texts, order)


def test_no_answers_add_no_items():
    assert (pc.Feedback.none(5) + pc.read_feedback(answers(["b", "a"]))).items == ["b", "a"]


def test_answers_about_different_items_in_one_row_are_no_repeats():
    sheets = [
        sheet(items_of(X), [0], ["sky"]).assign(answer="no") for X in (["a", "b"], ["b", "a"])
    ]
    assert rows(pc.read_feedback(sheets), ["a", "b"]) == [0, 1]
    named = [sheets[0].assign(annotator="p"), answers(["a"], answer="no", annotator="p")]
    assert rows(pc.read_feedback(named), ["a", "b"]) == [0]


@pytest.mark.parametrize("ids", [range(1, 9), list("abcdefgh")])
@pytest.mark.parametrize("index", [None, pd.date_range("2020-01-01", periods=8)])
def test_an_index_that_a_split_has_left_is_not_taken_for_ids(ids, index):
    feedback = pc.read_feedback(answers(ids, label=LABELS[:8]), items=ids)
    X, _, part, _, order, _ = train_test_split(
        pd.DataFrame(FEATURES[:8], index), feedback, range(8), random_state=0
    )
    assert reached(part, X, order)


NAMES = ["sky", "sun", "fog"]
Y = np.eye(3, dtype=int)[FEATURES[:N, :3].argmax(1)]
QUICK = {"kernel": "linear", "l2": 1, "max_iter": 2, "random_state": 0, "label_names": NAMES}
CHANGES = st.sets(
    st.sampled_from(["shuffle", "drop", "rename", "rename all", "retype"]), max_size=2
)


def changed(table, changes, rng):
    """A table whose rows' names are changed, while each row keeps its values."""
    if "shuffle" in changes:
        table = table.iloc[rng.permutation(len(table))]
    if "rename" in changes or "rename all" in changes:
        chosen = table.index if "rename all" in changes else table.index[:1]
        table = table.rename({i: f"{i}x" if isinstance(i, str) else i + 100 for i in chosen})
    table = table.iloc[:-1] if "drop" in changes else table
    return table.rename(str) if "retype" in changes else table


def long(table):
    cells = table.stack().rename_axis(["item", "label"])
    return pc.read_feedback(cells.reset_index(name="answer"))


@pytest.fixture(scope="module")
def calls():
    """Each gives a result with X's rows, or a number, from X and a table of its labels."""
    model = pc.LabelRanker(**QUICK).fit(FEATURES[:N], pc.Feedback.from_answers(Y))
    based = pc.LabelRanker(**QUICK).fit(FEATURES[:N], None, Y)

    def fitted(X, feedback):
        return pc.LabelRanker(**QUICK).fit(X, feedback).decision_function(X)

    def loss(X, table):
        scores = torch.tensor(X.to_numpy()[:, :3])
        return pc.FeedbackLoss(long(table), model, items=X.index)(scores).item()

    return {
        "fit to a frame": lambda X, table: fitted(X, pc.Feedback.from_answers(table)),
        "fit to a file": lambda X, table: fitted(X, long(table)),
        "face": lambda X, table: pc.PURanker(**QUICK).fit(X, table).decision_function(X),
        "posterior": lambda X, table: model.posterior(X, long(table)),
        "score": lambda X, table: model.score(X, pc.Feedback.from_tags(table)),
        "base scores": lambda X, table: based.decision_function(X, base_scores=table),
        "loss": loss,
        "metric": lambda X, table: pc.metrics.ranking_loss(
            table, X.iloc[:, 1:].set_axis(NAMES, axis=1)
        ),
    }


@settings(max_examples=80)
@given(st.booleans(), CHANGES, CHANGES, CHANGES, st.integers(0, 999))
def test_every_call_gives_the_clean_result_or_an_error(
    calls, as_text, of_x, of_ids, of_labels, seed
):
    rng = np.random.default_rng(seed)
    ids = [f"t{i}" for i in range(N)] if as_text else range(1, N + 1)
    X = changed(pd.DataFrame(FEATURES[:N], ids), of_x, rng)
    table = changed(
        changed(pd.DataFrame(Y, ids, NAMES), of_ids, rng).T, of_labels - {"drop"}, rng
    ).T
    is_harmless = of_x | of_ids | of_labels <= {"shuffle", "retype"}
    # The clean result is from the same items and answers, lined up by hand.
    row_of = {FEATURES[i, 0]: i for i in range(N)}
    order = [row_of[x] for x in X[0]]
    clean = pd.DataFrame(Y[order], X.index, NAMES)
    for name, call in calls.items():
        try:
            found = call(X, table)
        except ValueError:
            assert not is_harmless, name
        else:
            answered = clean[clean.index.astype(str).isin(table.index.astype(str))]
            assert len(answered) == len(table), name
            np.testing.assert_allclose(found, call(X, answered), atol=1e-3, err_msg=name)
