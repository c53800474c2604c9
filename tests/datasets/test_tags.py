import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pro_companion.datasets.cells import members
from pro_companion.datasets.loading import load

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def read(*cells, **options):
        pd.DataFrame({"size": 2.5, "tags": cells}).to_csv(tmp_path / "table.csv", index=False)
        data = load(tmp_path / "table.csv", **options)
        return [{data.label_names[j] for j in np.flatnonzero(row)} for row in data.Y]

    return read


@pytest.mark.parametrize(
    "cell",
    [
        "['sun', 'blue sky']",
        '["sun","blue sky"]',
        "['sun'\n 'blue sky']",
        "('sun', 'blue sky')",
        "{'sun', 'blue sky'}",
        "frozenset({'sun', 'blue sky'})",
        "array(['sun', 'blue sky'], dtype='<U8')",
        "[np.str_('sun'), np.str_('blue sky')]",
        "[b'sun', u'blue sky', nan, None]",
        'c("sun", "blue sky")',
        '{sun,"blue sky"}',
        "[sun, blue sky]",
        "(sun, blue sky)",
        "WrappedArray(sun, blue sky)",
        "[“sun”, “blue sky”]",
        json.dumps('["sun", "blue sky"]'),
        "'sun', 'blue sky'",
        '{"choices": ["sun", "blue sky"]}',
        '[{"taxonomy": [["above", "sun"], ["blue sky"]]}]',
        '[{"x": 3, "rectanglelabels": ["sun"]}, {"x": 5, "rectanglelabels": ["blue sky"]}]',
        '[{"id": 1, "name": "sun"}, {"id": 2, "name": "blue sky"}]',
        '{"sun": true, "fog": false, "blue sky": 1}',
    ],
)
def test_a_collection_gives_its_members(read, cell):
    assert read(cell, "fog", "") == [{"sun", "blue sky"}, {"fog"}, set()]


@pytest.mark.parametrize(
    "cell", ["[3, 12]", "[ 3 12]", "[ 3. 12.]", "(3, 12)", "{3,12}", "tensor([ 3, 12])"]
)
def test_a_collection_of_numbers(read, cell):
    assert read(cell, "[0]") == [{"3", "12"}, {"0"}]


@pytest.mark.parametrize(
    "cell", ["[]", "()", "{}", "set()", "character(0)", "array([], dtype=int64)"]
)
def test_an_empty_collection(read, cell):
    assert read(cell, "sun") == [set(), {"sun"}]


@given(st.lists(st.text("ab '\",|[]\\é1", min_size=1).map(lambda t: f"<{t}>"), max_size=30))
def test_any_names_as_python_numpy_and_json_write_them(names):
    array = np.array(names)
    for cell in (str(names), str(tuple(names)), str(array), repr(array), json.dumps(names)):
        assert members(cell) == names


def test_brackets_and_marks_that_belong_to_a_tag_stay(read):
    tags = ["[draft]", "(none)", "C#", "R&B", "AC/DC", "'tis", "print(1)"]
    assert read(*tags) == [{tag} for tag in tags]


@pytest.mark.parametrize("form", ["[{}, {}, {}]", "[{}. {}. {}.]", "{}|{}|{}"])
def test_vectors_of_flags(read, form):
    cells = form.format(0, 1, 1), form.format(1, 0, 0)
    assert read(*cells) == [{"1", "2"}, {"0"}]
    assert read(*cells, label_names=["a", "b", "c"]) == [{"b", "c"}, {"a"}]
    with pytest.raises(ValueError, match="3 flags for 2 labels"):
        read(*cells, label_names=["a", "b"])


def test_labels_numbered_0_and_1_are_not_flags(read):
    assert read("[0, 1]", "[1]") == [{"0", "1"}, {"1"}]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["sky", "['sun', 'fo"], "line 3, column 'tags'.* starts like a list"),
        ([str(np.arange(2000))], "cut short"),
        (['[{"name": "fog", "score": 0}]'], "not plain which of its parts are tags"),
        (["[('sky', 0.9), ('sun', 0.1)]"], "its names have scores"),
        (["[0, 1, 1]", "[1, 0]"], "differ in length"),
        (["[0.2, 0.9]", "[1, 0]"], "more than 0 and 1"),
        (["[" * 5000], "starts like a list"),
    ],
)
def test_a_collection_with_no_plain_reading_is_refused(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(*cells)


@pytest.mark.parametrize("mark", ["#", "/", "+", " & "])
def test_tags_joined_by_another_mark_are_refused(read, mark):
    cells = f"sky{mark}sun", "sky", "sun"
    with pytest.raises(ValueError, match="one whole tag"):
        read(*cells)
    assert read(*cells, tag_separator=mark.strip())[0] == {"sky", "sun"}


def test_a_missing_collection_is_empty_and_a_doubtful_one_is_refused(read):
    assert read("['sky']", "nan") == [{"sky"}, set()]
    with pytest.raises(ValueError, match="'sky sun' one whole tag"):
        read("[sky sun]", "[sky]", "[sun]")


def test_yes_and_no_as_tags_are_refused(read):
    with pytest.raises(ValueError, match="'no', 'yes' look like answers"):
        read("yes", "no")
