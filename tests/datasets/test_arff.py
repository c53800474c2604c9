import bz2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from pro_companion._support import limits
from pro_companion.datasets.loading import load

HEADER = """% A comment
@RELATION weather
@attribute 'wind speed' numeric
@attribute heat REAL % in degrees
@attribute "sky, blue" {0,1}
@attribute snow{ 0, 1 }
@DATA
"""
XML = """<labels xmlns="http://mulan.sourceforge.net/labels">
<label name="snow"><label name="sky, blue"/></label></labels>"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "weather-train.arff").write_text(text, encoding="utf-8")
        return load(tmp_path / "weather-train.arff", **options)

    return read


def test_mulan_labels_are_found_beside_the_file(read, tmp_path):
    (tmp_path / "weather.xml").write_text(XML)
    data = read(HEADER + "0.5, -2, 1, 0\n\n?,1e3,0,'1'\n")
    assert_array_equal(data.X, [[0.5, -2], [np.nan, 1000]])
    assert data.Y.tolist() == [[1, 0], [0, 1]] and data.Y.dtype == np.int8
    assert data.label_names == ["sky, blue", "snow"]
    assert data.feature_names == ["wind speed", "heat"]


def test_labels_by_count_name_or_xml_path(read, tmp_path):
    (tmp_path / "other.xml").write_text(XML)
    for labels in (-2, ["sky, blue", "SNOW"], tmp_path / "other.xml"):
        assert read(HEADER + "1,2,1,0", labels=labels).Y.tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="does not say which attributes are labels"):
        read(HEADER + "1,2,1,0")
    with pytest.raises(ValueError, match="labels=-n takes the last"):
        read(HEADER + "1,2,1,0", labels=2)


def test_sparse_rows_stay_sparse_and_may_be_empty(read):
    data = read(HEADER + "{1 2.5, 3 1}\n{}\n{2 1,0 ?}\n", labels=-2)
    assert sparse.issparse(data.X) and data.X.format == "csr"
    assert_array_equal(data.X.toarray(), [[0, 2.5], [0, 0], [np.nan, 0]])
    assert data.Y.tolist() == [[0, 1], [0, 0], [1, 0]]


def test_an_omitted_value_is_the_first_one_declared(read):
    header = "@relation r\n@attribute x {1,0}\n@attribute y {1,0}\n@data\n"
    data = read(header + "1,1\n0,0\n{}\n{0 0,1 0}\n{0 1,1 1}", labels=-1)
    assert data.Y.ravel().tolist() == data.X.toarray().ravel().tolist() == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(("count", "names"), [(1, ["a"]), (2, ["a", "b"]), (-1, ["c"])])
def test_meka_counts_from_either_end_in_a_compressed_file(tmp_path, count, names):
    attributes = "".join(f"@attribute {name} {{0,1}}\n" for name in "abc")
    text = f"@relation 'r: -C {count} -split-number 2'\n{attributes}@data\n1,0,0\n"
    (tmp_path / "r.arff.bz2").write_bytes(bz2.compress(text.encode()))
    data = load(tmp_path / "r.arff.bz2")
    assert data.label_names == names
    assert data.Y.tolist() == [[name == "a" for name in names]]


def test_nominal_features_are_one_hot_and_text_is_left_out(read):
    text = (
        "@relation 'r: -C 1'\n@attribute y {-1,1}\n@attribute id string\n"
        "@attribute hue {red,'100% blue','it\\'s, grey'}\n@data\n"
        "1,'a b',red\n-1,c,'100% blue'\n1,d,'it\\'s, grey' % a comment\n1,e,?\n"
    )
    with pytest.warns(UserWarning, match="left out .* 'id'"):
        data = read(text)
    assert data.feature_names == ["hue=red", "hue=100% blue", "hue=it's, grey"]
    assert_array_equal(data.X, [[1, 0, 0], [0, 1, 0], [0, 0, 1], [np.nan, 0, 0]])
    assert data.Y.ravel().tolist() == [1, 0, 1, 1]


def test_a_missing_label_needs_a_decision(read):
    with pytest.raises(ValueError, match=r"line 8, 'snow'.*missing_label=0"):
        read(HEADER + "1,2,1,?", labels=-2)
    assert read(HEADER + "1,2,1,?", labels=-2, missing_label=0).Y.tolist() == [[1, 0]]


def test_like_lines_the_columns_up(read):
    train = read(HEADER + "1,2,1,0", labels=-2)
    names = ["snow", "heat", "'sky, blue'", "'wind speed'"]
    header = "".join(f"@attribute {name} numeric\n" for name in names)
    test = read(header + "@data\n0,2,1,1", like=train)
    assert test.X.tolist() == train.X.tolist() and test.Y.tolist() == train.Y.tolist()


@pytest.mark.parametrize(
    "row",
    [
        *["1,2,1", "1,2,1,0,1", "1,x,1,0", "1,inf,1,0", "1,2,1,2", "1,5,2,5,1,0", "1,2,'1,0"],
        *["{0 1", "{0}", "{0 1,0 2}", "{4 1}", "{-1 1}", "{1000000000 1}", "{0 1}, {2}"],
    ],
)
def test_a_damaged_row_is_named(read, row):
    with pytest.raises(ValueError, match=r"weather-train.arff, line 9"):
        read(HEADER + "1,2,1,0\n" + row, labels=-2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows"),
        (HEADER.replace("@DATA", ""), "no @data"),
        (HEADER.replace("REAL", "relational"), "line 4"),
        (HEADER.replace("heat", "snow"), "Repeated: 'snow'"),
        (HEADER.replace("0, 1", "0, 2"), "'snow': '2' is not 0/1"),
    ],
)
def test_a_damaged_header_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, labels=-2)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (XML.replace("snow", "rain"), "no column 'rain'"),
        (XML[:-3], "not valid XML"),
        ("<labels/>", "no <label"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + XML, "entities"),
    ],
)
def test_a_damaged_label_file_is_named(read, tmp_path, xml, message):
    (tmp_path / "weather.xml").write_text(xml)
    with pytest.raises(ValueError, match=message):
        read(HEADER + "1,2,1,0")


def test_a_billion_labels_are_refused(read):
    with pytest.raises(ValueError, match="1,000,000,000 labels, but only 4"):
        read(HEADER.replace("weather", "'w: -C 1000000000'") + "1,2,1,0")


@pytest.mark.parametrize("limit", ["NAMED_COLUMNS", "LABEL_CELLS", "NOMINAL_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(ValueError, match="the limit is 1"):
        read(HEADER.replace("REAL", "{a,b}") + "{}\n{}", labels=-2)


VALUE = st.just(0.0) | st.floats(allow_nan=False, allow_infinity=False)
ROW = st.tuples(VALUE, VALUE, st.integers(0, 1), st.integers(0, 1))


@given(st.lists(st.tuples(ROW, st.booleans()), min_size=1, max_size=5))
def test_any_mix_of_dense_and_sparse_rows(tmp_path_factory, rows):
    lines = [
        "{" + ",".join(f"{j} {v}" for j, v in enumerate(row) if v) + "}"
        if is_sparse
        else ",".join(map(str, row))
        for row, is_sparse in rows
    ]
    path = tmp_path_factory.getbasetemp() / "any.arff"
    path.write_text(HEADER + "\n".join(lines))
    data = load(path, labels=-2)
    assert sparse.issparse(data.X) == any(is_sparse for _, is_sparse in rows)
    found = np.hstack([sparse.csr_matrix(data.X).toarray(), data.Y])
    assert_array_equal(found, [row for row, _ in rows])


FLAGS = "".join(f"@attribute {name} {{0,1}}\n" for name in "abc") + "@data\n1,0,1\n"


@pytest.mark.parametrize("count", [1, -2, 50])
def test_names_in_xml_win_over_a_stale_count(read, tmp_path, count):
    (tmp_path / "weather.xml").write_text('<labels><label name="c"/></labels>')
    with pytest.warns(UserWarning, match=f"-C {count}, but weather.xml names other labels"):
        assert read(f"@relation 'r: -C {count}'\n{FLAGS}").label_names == ["c"]


@pytest.mark.filterwarnings("error")
def test_a_count_and_xml_that_agree(read, tmp_path):
    (tmp_path / "weather.xml").write_text('<labels><label name="c"/><label name="b"/></labels>')
    assert read(f"@relation 'r: -C -2'\n{FLAGS}").label_names == ["b", "c"]


def test_a_count_in_doubt_is_refused(read, tmp_path):
    with pytest.raises(ValueError, match="a Weka filter"):
        read(f"@relation 'r: -C 1-weka.filters.unsupervised.attribute.Remove-R1'\n{FLAGS}")
    (tmp_path / "weather.xml").write_text(XML)
    with pytest.raises(ValueError, match=r"weather\.xml names it"):
        read(f"@relation 'r: -C 1'\n{FLAGS}")
    assert read(f"@relation 'r: -C 1'\n{FLAGS}", labels=1).label_names == ["a"]


def test_a_declared_question_mark_is_still_missing(read):
    header = (
        "@relation r\n@attribute hue {?,red,blue}\n@attribute wet {0,?,1}\n@attribute y {0,1,?}"
    )
    data = read(header + "\n@data\nblue,?,1\n?,1,?\n{}", labels=-1, unknown=["?"])
    assert data.feature_names == ["hue=red", "hue=blue", "wet"]
    assert_array_equal(data.X.toarray(), [[0, 1, np.nan], [np.nan, 0, 1], [np.nan, 0, 0]])
    assert_array_equal(data.Y, [[1], [np.nan], [0]])
