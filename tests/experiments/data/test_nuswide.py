import shutil

import numpy as np
import pytest

from pro_companion.experiments.data import nuswide
from pro_companion.experiments.data.folder import MissingDataError
from tests import layouts


@pytest.fixture
def data(tmp_path, monkeypatch):
    return layouts.folders(tmp_path, monkeypatch)


def unpack(data, into_own_folder=False):
    for archive in list((data / "nuswide").glob("*.zip")):
        shutil.unpack_archive(
            archive, archive.with_suffix("") if into_own_folder else archive.parent
        )
        archive.unlink()
    return data / "nuswide/TrainTestLabels/Labels_lake_Train.txt"


@pytest.mark.parametrize("form", ["zipped", "unpacked in place", "unpacked into folders"])
def test_every_form_gives_the_same_labels_and_paths(data, form):
    labels = layouts.write_nuswide(data)
    if form != "zipped":
        unpack(data, form == "unpacked into folders")
    (train, names), (test, _) = map(nuswide.labels, ["train", "test"])
    np.testing.assert_array_equal(train, labels["train"])
    np.testing.assert_array_equal(test, labels["test"])
    assert names == ["airport", "lake", "zebra"]
    assert nuswide.photos("test").paths[2] == data / "nuswide/Flickr/actor/Test2.jpg"


def test_one_garbled_line_warns_and_is_read_as_absent(data):
    layouts.write_nuswide(data)
    unpack(data).write_text("1\n0\n-1130179\n1\n0\n0\n")
    with pytest.warns(UserWarning, match=r"Labels_lake_Train\.txt, line 3: '-1130179'"):
        assert nuswide.labels("train")[0][:, 1].tolist() == [1, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"), [("1\n0\n", "has 2 lines"), ("1\n-1\n" * 3, "line 2: .* 2 more")]
)
def test_worse_damage_is_an_error(data, text, message):
    layouts.write_nuswide(data)
    unpack(data).write_text(text)
    with pytest.raises(ValueError, match=rf"Labels_lake_Train\.txt.*{message}"):
        nuswide.labels("train")


def test_a_missing_or_cut_off_archive_is_named(data):
    with pytest.raises(MissingDataError, match=r"ConceptsList\.zip"):
        nuswide.labels("train")
    layouts.write_nuswide(data)
    archive = data / "nuswide/Groundtruth.zip"
    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"Groundtruth\.zip is not a whole.*Fetch it again"):
        nuswide.labels("train")


def test_full_features_come_from_alexnet(data, monkeypatch):
    labels, asked = layouts.write_nuswide(data), layouts.small_backbones(monkeypatch)
    train, test = nuswide.full_features("cpu")
    assert set(asked) == {"alexnet"}
    assert train.X.shape == test.X.shape == (6, 8)
    np.testing.assert_array_equal(train.Y, labels["train"])
