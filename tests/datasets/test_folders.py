import pytest

from pro_companion.datasets.folders import read_photos


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("images/a.jpg", "images/b 2.PNG", "images/._a.jpg", "notes.txt"):
        (tmp_path / name).touch()

    def read(text, **options):
        (tmp_path / "tags.csv").write_text(text, encoding="utf-8")
        return read_photos(tmp_path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "file,tags\na.jpg,sun|sky\nb 2.PNG,\n",
        "Holiday, 2024\nFile,Labels\nimages/a.jpg,sky; sun\nimages\\b 2.png\n",
        'keywords;picture\n"sky, sun";./images/a.jpg\n;b 2.PNG\n',
        "id,tag\na,sun\nb 2,\na,sky\n",
        "file,sky,sun\na.jpg,1,1\nb 2.PNG,0,0\n",
        "id,sky,filename,sun\n5,1,a.jpg,1\n6,,b 2.PNG,\n",
    ],
)
def test_ordinary_files_read_as_the_clean_one(read, tmp_path, text):
    photos = read(text)
    assert photos.paths == [tmp_path / "images/a.jpg", tmp_path / "images/b 2.PNG"]
    assert photos.label_names == ["sky", "sun"] and photos.Y.tolist() == [[1, 1], [0, 0]]


def test_a_table_outside_the_folder(read, tmp_path):
    photos = read(f"file,tags\nimages/a.jpg,sky\n{tmp_path / 'images/b 2.PNG'},sun")
    assert read_photos(tmp_path / "images", tmp_path / "tags.csv").paths == photos.paths


def test_choosing_and_ordering_labels(read):
    photos = read("file,tags\na,sky\nb 2,sun", label_names=["sun", "snow", "sky"])
    assert photos.Y.tolist() == [[0, 0, 1], [1, 0, 0]]
    photos = read("file,sky,note,sun\na,1,dark,0\nb 2,1,,1", labels=["sun", "sky"])
    assert photos.Y.tolist() == [[0, 1], [1, 1]]


def test_photographs_without_a_row_are_pointed_out(read):
    with pytest.warns(UserWarning, match=r"no row for 1 .* 'b 2.PNG'"):
        assert len(read("file,tags\na.jpg,sky").paths) == 1


def test_a_name_that_fits_two_photographs(read, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/a.jpg").touch()
    with pytest.raises(ValueError, match=r"line 2: 'a.jpg' .* fits several"):
        read("file,tags\na.jpg,sky")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,tags\na.jpg,sky\nc.jpg,sun", "line 3: 'c.jpg' is not a photograph"),
        ("file,tags\nother/a.jpg,sky", "line 2: 'other/a.jpg' is not a photograph"),
        ("file,tags\na.jpg,sky,sun", "line 2: 3 cells.* quotes"),
        ("a.jpg,sky\nb 2.PNG,sun", "put a header"),
        ("file,words\na,sky\nb 2,sun", "line 2, column 'words'.* labels="),
        ("file,tags\na,\nb 2,", "has no tags"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_the_folder_and_its_table_must_exist(tmp_path):
    with pytest.raises(NotADirectoryError, match="not a folder"):
        read_photos(tmp_path / "absent")
    with pytest.raises(ValueError, match=r"0 CSV files.* table="):
        read_photos(tmp_path)


def test_missing_photographs_are_reported_together(read):
    with pytest.raises(ValueError, match=r"line 2: 'x.jpg', 'y.jpg', 'z.jpg'"):
        read("file,tags\nx.jpg,sky\na.jpg,sun\ny.jpg,\nz.jpg,sky")


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("answer", "Yes", "no"),
        ("Confidence", "1.0", "0.0"),
        ("verified", "true", ""),
        ("absent", 0, 1),
    ],
)
def test_a_no_is_never_a_tag(read, name, yes, no):
    text = f"ImageID,LabelName,{name}\na,sky,{yes}\na,sun,{no}\nb 2,sky,{no}"
    assert read(text).Y.tolist() == [[1, 0], [0, 0]]
    assert read(text, ignore=[name]).Y.tolist() == [[1, 1], [1, 0]]


@pytest.mark.parametrize("text", ["seen\na,sky,yes\nb 2,sun,no", "score\na,sky,0.1\nb 2,sun,0.9"])
def test_an_unread_column_that_may_matter_is_refused(read, text):
    with pytest.raises(ValueError, match="say whether each label fits"):
        read("file,label," + text)


@pytest.mark.parametrize("labels", ["In view", ["In view"]])
def test_a_named_column_of_tags(read, labels):
    assert read("file,In view\na,sky|sun\nb 2,", labels=labels).Y.tolist() == [[1, 1], [0, 0]]


@pytest.mark.parametrize("cell", ["maybe", "0.9"])
def test_an_answer_that_is_neither_yes_nor_no_is_refused(read, cell):
    with pytest.raises(ValueError, match=f"line 3, column 'answer': '{cell}' is not yes/no"):
        read(f"file,label,answer\na,sky,no\nb 2,sun,{cell}")


def test_labels_that_are_not_known(read):
    photos = read("file,sky,sun\na,1,-1\nb 2,-1,0\nb 2,0,0", unknown=[-1])
    assert str(photos.Y.tolist()) == "[[1.0, nan], [0.0, 0.0]]"


@pytest.mark.parametrize("start", ["", "D:\\surveys\\", "https://example.org/"])
def test_a_path_may_start_above_the_folder(read, tmp_path, start):
    photos = read(f"file,tags\n{start}{tmp_path.name}/images/a.jpg,sky\nb 2,")
    assert photos.paths[0] == tmp_path / "images/a.jpg"


def test_a_long_path_keeps_its_end_in_a_message(read):
    with pytest.raises(ValueError, match=r"deep/gone\.jpg' is not a photograph"):
        read(f"file,tags\n{'deep/' * 40}gone.jpg,sky")
