import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pro_companion._support import limits
from pro_companion.datasets.loading import load

CLEAN = "item,wind,heat,sky,snow\n007,0.5,-1200.25,1,0\nNA,3,2.5,0,1\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return load(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize("labels", [-2, ["sky", "snow"]])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Survey, March\n\n" + SEMICOLONS,
        "Survey;;;;\nExported;today;;;\n;;;;\n" + SEMICOLONS,
        "Survey, March\n" + CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("007", ' "007" ').replace("-1200.25", '"\N{MINUS SIGN}1,200.25"'),
        SEMICOLONS.replace("1200", "1.200"),
        SEMICOLONS.replace("1200", "1\N{NO-BREAK SPACE}200"),
        CLEAN.replace("0.5", '"0,5"').replace("-1200.25", '"-1200,25"').replace("2.5", '"2,5"'),
        CLEAN.upper(),
        CLEAN.replace("NA,", "item,wind,heat,sky,snow\nNA,"),
        "wind,heat,sky,snow,ID\n0.5,-1200.25,1,0,007\n3,2.5,0,1,NA\n",
        CLEAN.replace("1,0\n", "+1,-1\n").replace("0,1\n", "-1,1\n"),
        CLEAN.replace("1,0\n", "TRUE,False\n").replace("0,1\n", "no,Yes\n"),
        CLEAN.replace("1,0\n", "1.0,0.0\n"),
        CLEAN.replace("1,0\n", "1,\n").replace("0,1\n", ",1\n"),
    ],
)
def test_ordinary_files_read_as_the_clean_one(read, text, labels):
    data = read(text, labels=labels)
    assert data.X.tolist() == [[0.5, -1200.25], [3, 2.5]]
    assert data.Y.tolist() == [[1, 0], [0, 1]] and data.items == ["007", "NA"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "c,1,2,1\n", "line 4: 4 cells"),
        (CLEAN + "c,1,5,2,1,0\n", "line 4: 6 cells"),
        (CLEAN + 'c,"1,2,1,0\nd,1,2,1,0', "line 4: .* quotes"),
        (CLEAN + "c,calm,2,1,0", "line 4, column 'wind': 'calm'"),
        (CLEAN + "c,inf,2,1,0", "line 4, column 'wind'"),
        (CLEAN + 'c,"1,5",2,1,0', "line 4, column 'wind'"),
        (SEMICOLONS + "c;1.5;2;1;0", "line 4, column 'wind'"),
        (CLEAN + "c,1,2,2,0", "line 4, column 'sky': '2' is not 0/1"),
        (CLEAN + "c,1,2,-1,0", "line 4, column 'sky': .* mix -1 with 0"),
        (CLEAN + "c,1,2,1,", "line 4, column 'snow': .* missing_label=0"),
        (CLEAN + "Total,3.5,2,1,1", "summary"),
        (CLEAN.replace("heat", "wind"), "Repeated: 'wind'"),
        (CLEAN.replace("heat", ""), "line 2.* Give each column a name"),
        (CLEAN.split("\n", 1)[1], "line 1 .* holds numbers"),
        (CLEAN.split("\n")[0], "no rows"),
        ("just words\nand more", "no header"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, labels=-2)


@pytest.mark.parametrize(("mark", "other"), [",.", ".,"])
def test_a_number_with_two_readings_needs_a_decision(read, mark, other):
    text = f"item;size\na;1{mark}234\nb;7\n"
    with pytest.raises(ValueError, match=r"line 2, column 'size'.* decimal="):
        read(text)
    assert read(text, decimal=mark).X[0, 0] == 1.234
    assert read(text, decimal=other).X[0, 0] == 1234
    assert read(text + f"c;0{mark}5").X[0, 0] == 1.234


def test_columns_of_zeros_and_ones_need_a_decision(read):
    with pytest.raises(ValueError, match="are 'sky', 'snow' labels or features"):
        read(CLEAN)
    assert read(CLEAN, labels=0).X.shape == (2, 4)
    assert read(CLEAN, ignore=["sky", "snow"]).Y.shape == (2, 0)


def test_missing_values(read):
    data = read("a,b,sky\n,n/a,1\n2,?,NA\n", labels=-1, missing_label=0)
    assert_array_equal(data.X, [[np.nan, np.nan], [2, np.nan]])
    assert data.Y.tolist() == [[1], [0]] and data.items == []


def test_a_label_called_photo_is_not_an_id(read):
    data = read("size,photo,text\n2.5,1,0\n3,0,1\n4,1,1\n", labels=-2)
    assert data.label_names == ["photo", "text"] and data.X.shape == (3, 1)


def test_blank_ids_are_no_feature(read):
    data = read("item,size,sky\n,2,1\n,3,0\n,4,1", labels=-1)
    assert data.feature_names == ["size"] and data.items == []


def test_tags_in_several_columns(read):
    assert read("size,tag,tag2\n2,sky,sun\n3,sun").Y.tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_workbooks_and_parquet(tmp_path, suffix):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"item": str}, keep_default_na=False)
    path = tmp_path / f"table.{suffix}"
    frame.to_parquet(path) if suffix == "parquet" else frame.to_excel(path, index=False)
    data = load(path, labels=-2)
    assert data.X.tolist() == [[0.5, -1200.25], [3, 2.5]]
    assert data.Y.tolist() == [[1, 0], [0, 1]] and data.items == ["007", "NA"]


def test_a_named_id_column(read):
    assert read("size,sample\n2,01\n3,02", item="Sample").items == ["01", "02"]


def test_what_pandas_writes(read):
    frame = pd.DataFrame({0: [0.5, 2], 1: [3, 4], "tags": [["sky", "it's, hot"], []]})
    data = read(frame.to_csv(), tag_separator="|")
    assert data.X.tolist() == [[0.5, 3], [2, 4]] and data.Y.tolist() == [[1, 1], [0, 0]]
    assert data.label_names == ["it's, hot", "sky"]


@pytest.mark.parametrize("cell", ["sun|blue sky", "sun; blue sky;", '"sun, blue sky"'])
def test_tag_lists(read, cell):
    data = read(f"size,Tags\n2,{cell}\n3,\n4\n5,sun")
    assert data.label_names == ["blue sky", "sun"]
    assert data.Y.tolist() == [[1, 1], [0, 0], [0, 0], [0, 1]]


def test_tags_that_spaces_may_separate(read):
    assert read("size,words\n2,blue sky", labels="words").label_names == ["blue sky"]
    for cells in ("a b", "a", "b"), ("a b", "a c", "b c", "a b c"):
        with pytest.raises(ValueError, match=r"'a b'.* one whole tag"):
            read("size,tags\n" + "".join(f"2,{cell}\n" for cell in cells))
    assert read("size,tags\n2,sky sun", tag_separator=" ").label_names == ["sky", "sun"]


def test_like_lines_the_columns_up(read):
    train = read(CLEAN, labels=-2)
    test = read("snow,heat,remark,sky,wind\n1,7,fine,0,8\n", like=train)
    assert test.X.tolist() == [[8, 7]] and test.Y.tolist() == [[0, 1]]
    assert read("item,wind,heat,tags\na,1,2,snow", like=train).Y.tolist() == [[0, 1]]
    assert read("heat,wind\n7,8\n", like=train, labels=0).X.tolist() == [[8, 7]]
    with pytest.raises(ValueError, match="line 2: 'rain' is not in label_names"):
        read("item,wind,heat,tags\na,1,2,rain", like=train)


@pytest.mark.parametrize("limit", ["NAMED_COLUMNS", "FEATURE_CELLS", "LABELS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(ValueError, match="the limit is 1"):
        read("size,tags\n2,sky\n3,sun")


ID = st.text("07aé ,;\"'|\n", min_size=1, max_size=4).map(lambda text: f"<{text}>")
NUMBER = st.floats(allow_nan=False, allow_infinity=False)


@given(
    rows=st.lists(st.tuples(ID, NUMBER, NUMBER, st.integers(0, 1)), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from(["", "Survey\n", "Survey, 2024; part 1\n\n"]),
    order=st.permutations(range(4)),
)
def test_any_dialect(tmp_path_factory, rows, delimiter, decimal, title, order):
    written = [[i, *(str(x).replace(".", decimal) for x in (a, b)), y] for i, a, b, y in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [row[j] for j in order] for row in [["item", "a", "b", "sky"], *written]
    )
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes((title + text.getvalue()).encode())
    data = load(path, labels=["sky"], features=["a", "b"], decimal=decimal)
    assert data.X.tolist() == [[a, b] for _, a, b, _ in rows]
    assert data.Y.ravel().tolist() == [row[3] for row in rows]
    assert [i.replace(" ", "") for i in data.items] == [row[0].replace(" ", "") for row in rows]


@pytest.mark.parametrize("ids", [["120", "007", "31"], range(11, 16)])
@pytest.mark.filterwarnings("error")
def test_ids_under_an_unusual_name_do_not_silently_become_a_feature(read, ids):
    text = "sample,heat\n" + "".join(f"{i},2.5\n" for i in ids)
    with pytest.raises(ValueError, match=r"'sample' looks like ids.*item="):
        read(text, labels=0)
    assert read(text, labels=0, item="sample").feature_names == ["heat"]
    assert read(text, labels=0, features=["sample", "heat"]).X.shape == (len(ids), 2)
    assert read("age,heat\n0,1\n40,2\n41,3\n7,4\n0.5,5\n", labels=0).X.shape == (5, 2)


def test_like_finds_the_same_column_of_ids_if_it_is_there(read):
    first = read("Sample,wind,heat\n007,2,3\n", item="sample", labels=0)
    new = read("heat,SAMPLE,wind\n5,008,4\n", like=first)
    assert (new.items, new.X.tolist()) == (["008"], [[4, 5]])
    assert read("heat,wind\n5,4\n", like=first).items == []


def test_like_is_not_a_path(read):
    with pytest.raises(ValueError, match=r"like=load\(path\)"):
        read(CLEAN, like="train.csv")


@pytest.mark.filterwarnings("error")
def test_one_tag_a_row_gives_one_example_an_id(read):
    data = read("item,size,tag\np,2,sky\nq,,sun\np,2,sun\nq,,fog")
    assert data.items == ["p", "q"] and data.Y.tolist() == [[0, 1, 1], [1, 0, 1]]
    assert_array_equal(data.X, [[2], [np.nan]])


@pytest.mark.parametrize("rows", ["p,2,sky\np,3,sun", "p,2,sky\np,2,sky"])
def test_other_repeated_ids_stay_examples(read, rows):
    assert read("item,size,tag\n" + rows).items == ["p", "p"]


@pytest.mark.parametrize(
    ("name", "yes", "no"), [("answer", "yes", "no"), ("Confidence", 1, 0), ("is_absent", 0, 1)]
)
def test_a_no_is_neither_a_tag_nor_a_feature(read, name, yes, no):
    data = read(f"item,size,label,{name}\np,2,sky,{yes}\np,2,sun,{no}\nq,3,sun,{yes}")
    assert data.Y.tolist() == [[1, 0], [0, 1]] and data.feature_names == ["size"]


@pytest.mark.filterwarnings("error")
def test_a_feature_may_have_the_name_of_an_answer(read):
    data = read("item,value,confidence,tags\np,0,0.5,sky|sun\nq,1,0,sun")
    assert data.X.tolist() == [[0, 0.5], [1, 0]] and data.Y.tolist() == [[1, 1], [0, 1]]
    with pytest.raises(ValueError, match="does 'verified' say whether each label fits"):
        read("item,verified,tag\np,0,sky\nq,1,sun")
    assert read("item,answer,tags\np,0,sky", features=["answer"]).Y.tolist() == [[1]]


def test_values_that_mean_not_known(read):
    text = "size,sky,sun\n2,1.0,-1.0\n3,,0.0\n"
    with pytest.raises(ValueError, match=r"unknown=\[-1"):
        read(text, labels=-2)
    assert_array_equal(read(text, labels=-2, unknown=[-1, ""]).Y, [[1, np.nan], [np.nan, 0]])
    assert_array_equal(read(text, labels=-2, unknown=-1, missing_label=0).Y, [[1, np.nan], [0, 0]])
    assert_array_equal(read("size,sky\n2,U\n3,1", labels=-1, unknown="u").Y, [[np.nan], [1]])


@pytest.mark.parametrize(
    "top",
    [
        "# counted in May\n# plots=2, words=2, version=1\n# plot, size, words\n",
        "#made by, a script, in May\nplot,size,words\n",
        "# plot,size,words\n",
    ],
)
def test_comments_above_the_header_or_before_it(read, top):
    data = read(top + 'p, 2.5, "sky,sun"\nq, 3, sun', item="plot", labels="words")
    assert data.items == ["p", "q"] and data.Y.tolist() == [[1, 1], [0, 1]]
    assert data.X.tolist() == [[2.5], [3]]


def test_a_name_may_start_with_a_hash(read):
    assert read("# of rooms,size\n2,3.5", labels=0).feature_names == ["# of rooms", "size"]


def test_a_missing_header_is_named_as_the_cause(read):
    with pytest.raises(ValueError, match="if the file has no header") as error:
        read("calm day\t4\tp\nrain, then sun\t1,4\tq\n")
    assert "decimal" not in str(error.value)


def test_a_column_of_tags_may_be_named_in_a_list(read):
    assert read("size,seen\n2,sky|sun\n3,sun", labels=["seen"]).label_names == ["sky", "sun"]
    with pytest.raises(ValueError, match="'maybe' is not 0/1"):
        read("size,seen\n2,1\n3,maybe", labels=["seen"])
