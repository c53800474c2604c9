import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pro_companion.datasets.comparisons import read_comparisons

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "item,winner,loser\n007,sun,sky\n7,sky,Fog\n007,sky,sun\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "judgements.csv").write_text(text, encoding="utf-8")
        return read_comparisons(tmp_path / "judgements.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";"),
        "Judgements, March, first, round\n\n" + CLEAN.replace(",", " , ") + ",,\n",
        "Loser,ITEM,Winner,note\nsky,007,sun,hard\nFog,7,sky\nsun,007,sky,\n",
        CLEAN.replace("\n7", "\nitem,winner,loser\n7"),
    ],
)
def test_ordinary_files_read_as_the_clean_one(read, text):
    table = read(text)
    assert table.items == ["007", "7"] and table.label_names == ["Fog", "sky", "sun"]
    assert table.comparisons.tolist() == [[[2, 1], [1, 2]], [[1, 0], [-1, -1]]]
    assert table.ties.tolist() == [[False, False]] * 2


def test_rows_follow_items_and_indices_follow_label_names(read):
    table = read(CLEAN, items=[7, "unjudged", "007"], label_names=["sun", "sky", "snow", "Fog"])
    assert table.items == ["7", "unjudged", "007"]
    assert table.comparisons.tolist() == [[[1, 3], [-1, -1]], [[-1, -1]] * 2, [[0, 1], [1, 0]]]


def test_ties(read):
    table = read("item,winner,loser,Tie\na,x,y,yes\na,y,x,0\nb,x,y,1\nc,x,y,\nc,x,y")
    assert table.ties.dtype == bool
    assert table.ties.tolist() == [[True, False], [True, False], [False, False]]


def test_other_column_names(read):
    table = read("worse,photo,better\nx,a,y", columns=("photo", "better", "worse"))
    assert table.comparisons.tolist() == [[[1, 0]]]


def test_labels_that_differ_in_case_are_one_unless_both_are_listed(read):
    assert read(CLEAN + "8,Sky,sun").label_names == ["Fog", "sky", "sun"]
    with pytest.raises(ValueError, match="compared with itself"):
        read(CLEAN + "8,Sky,sky")
    table = read(CLEAN + "8,Sky,sky", label_names=["Sky", "sky", "sun", "Fog"])
    assert table.comparisons[2, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "8,sky,sky", {}, "line 5: 'sky' is compared with itself"),
        (CLEAN + "8,,sky", {}, "line 5: 'winner' is empty"),
        (CLEAN + "8,sky", {}, "line 5: 2 cells"),
        (CLEAN + "8,sky,blue,sun", {}, "line 5: 4 cells"),
        (CLEAN.replace("loser", "other"), {}, "It needs winner and loser"),
        ("item,winner,loser,tie\na,x,y,maybe", {}, "line 2, column 'tie': 'maybe'"),
        (CLEAN, {"items": []}, "items is empty"),
        (CLEAN, {"items": [7]}, "line 2: item '007' is not in items=.* dtype=str"),
        (CLEAN, {"items": ["7", "007", 7]}, "Repeated: '7'"),
        (CLEAN, {"label_names": ["sky", "sun"]}, "line 3: 'Fog' is not in label_names"),
    ],
)
def test_a_fault_is_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_padding_cannot_exhaust_memory(read):
    rows = "busy,x,y\n" * 8000 + "".join(f"{i},x,y\n" for i in range(8000))
    with pytest.raises(ValueError, match=r"64,008,000 slots.* the limit"):
        read("item,winner,loser\n" + rows)


LABELS = st.permutations(["sky", "a, b", 'a "c"', "été;", "1"])


@given(
    st.lists(st.tuples(st.sampled_from(["7", "07", "x y"]), LABELS, st.booleans()), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
)
def test_every_answer_comes_back(tmp_path_factory, answers, delimiter, encoding):
    rows = [(item, labels[0], labels[1], tie) for item, labels, tie in answers]
    path = tmp_path_factory.getbasetemp() / "answers.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([("item", "winner", "loser", "tie"), *rows])
    table = read_comparisons(path)
    found = [
        (item, table.label_names[winner], table.label_names[loser], tie)
        for item, pairs, ties in zip(table.items, table.comparisons, table.ties, strict=True)
        for (winner, loser), tie in zip(pairs, ties, strict=True)
        if winner >= 0
    ]
    assert sorted(found) == sorted(rows)


def test_other_column_names_lead_to_the_option_that_reads_them(read):
    with pytest.raises(ValueError, match=r"Its columns are 'plot', .* with columns="):
        read("plot,better,worse\n007,sun,sky\n")


@pytest.mark.parametrize(
    ("header", "outcomes"),
    [
        ("left,right,winner", ("right", "Left", "tie")),
        ("left,right,choice", ("y", "x", "About the same")),
        ("label_a,label_b,preferred", ("B", "a", "both")),
        ("Option 1,Option 2,Result", ("2", "Option 1", "draw")),
        ("first,second,which one?", ("second", "first", "equal")),
        ("left,right,left_won,is_tie", ("0,0", "1,0", "0,1")),
    ],
)
def test_two_candidates_and_a_column_that_says_which_won(read, header, outcomes):
    text = "item,{}\np,x,y,{}\np,x,z,{}\np,y,z,{}".format(header, *outcomes)
    for options in ({}, {"columns": ("item", *header.split(",")[:2])}):
        table = read(text, **options)
        assert table.comparisons.tolist() == [[[1, 0], [0, 2], [1, 2]]]
        assert table.ties.tolist() == [[False, False, True]]


def test_labels_may_be_called_as_sides_are(read):
    table = read("item,a,b,winner\np,b,a,a\np,c,tie,tie\np,a,c,")
    assert table.label_names == ["a", "b", "c", "tie"]
    assert table.comparisons.tolist() == [[[0, 1], [3, 2]]] and not table.ties.any()


def test_candidates_read_as_winner_and_loser_are_refused(read):
    with pytest.raises(ValueError, match="does 'a' win every row"):
        read("item,a,b,y\np,x,y,0\np,x,y,2", columns=("item", "a", "b"))


def test_a_side_does_not_overturn_a_named_winner(read):
    table = read("item,winner,loser,choice\np,x,y,right\np,x,y,left")
    assert table.comparisons.tolist() == [[[0, 1], [0, 1]]]


@pytest.mark.parametrize(
    "text",
    [
        "item,winner,loser,isTie\np,x,y,1\np,x,y,0",
        "item,winner,loser,About the same?\np,x,y,yes\np,x,y,",
        "item,winner,loser,outcome\np,x,y,draw\np,x,y,",
        "item,left,right,winner,loser\np,x,y,tie,tie\np,y,x,x,y",
    ],
)
def test_ties_in_other_places(read, text):
    table = read(text)
    assert table.ties.tolist() == [[True, False]] and table.label_names == ["x", "y"]


@pytest.mark.parametrize("word", ["tie", "N/A", "Neither", "draw", "none", "skip", "unknown"])
def test_an_outcome_as_a_label_is_refused_unless_it_is_listed(read, word):
    text = f"item,winner,loser\np,x,y\np,{word},y"
    with pytest.raises(ValueError, match=r"line 3: .* looks like an outcome"):
        read(text)
    assert read(text, label_names=["x", "y", word]).comparisons.tolist() == [[[0, 1], [2, 1]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,left,right,winner\np,x,y,1", "line 2, column 'winner': '1' does not say which"),
        ("item,left,right,winner\np,x,y,", "no row says which label won"),
        ("item,label,answer\np,x,no", "use read_feedback"),
    ],
)
def test_an_outcome_with_no_plain_reading_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("header", ["item,winner,loser", "plot,top,bottom"])
@pytest.mark.parametrize("said", [("no", "yes"), ("0", "1")])
def test_a_column_that_denies_the_winner_is_refused(read, header, said):
    text = "{},answer\np,x,y,{}\np,x,y,{}".format(header, *said)
    with pytest.raises(ValueError, match="line 2, column 'answer' denies"):
        read(text, columns=header.split(","))
    table = read(text, columns=header.split(","), ignore=["answer"])
    assert table.comparisons.tolist() == [[[0, 1], [0, 1]]] and not table.ties.any()


def test_tags_beside_the_comparisons_are_not_read_and_numbers_stay_text(read):
    table = read("item,winner,loser,tags\n5,10,2,sky\n3,0,2,sun")
    assert table.items == ["5", "3"] and table.label_names == ["0", "10", "2"]


@pytest.mark.parametrize("kind", [str, lambda path: path])
def test_items_may_be_photographs(read, tmp_path, kind):
    paths = [kind(tmp_path / "photos" / name) for name in ("a.jpg", "b.jpg", "sea/c.png")]
    table = read("item,winner,loser\nc,x,y\nphotos/a.jpg,y,x\nA.JPG,x,y", items=paths)
    assert table.items == list(map(str, paths))
    assert table.comparisons[..., 0].tolist() == [[1, 0], [-1, -1], [0, -1]]
