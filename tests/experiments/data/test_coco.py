import json

import numpy as np
import pytest

from pro_companion.experiments.data import coco
from tests import layouts


@pytest.fixture
def data(tmp_path, monkeypatch):
    return layouts.folders(tmp_path, monkeypatch)


def test_columns_follow_the_ids_and_an_unannotated_image_is_kept(data):
    Y = layouts.write_coco(data)["train"]
    photos = coco.photos("train")
    np.testing.assert_array_equal(photos.Y, Y)
    assert photos.label_names == layouts.COCO_NAMES
    assert photos.paths == sorted((data / "coco/train2014").iterdir())


def test_the_papers_sample_has_only_labelled_photographs(data):
    labels = layouts.write_coco(data)
    for part, Y in zip(coco.pro_sample(), labels.values(), strict=True):
        np.testing.assert_array_equal(part.Y, Y[Y.any(axis=1)])


def test_the_subset_is_split_two_to_one_and_always_alike(data):
    labels = layouts.write_coco_subset(data)
    train, test = coco.subset()
    assert [int(path.stem) for path in test.paths] == [0, 3, 5, 9]
    assert sorted(path.name for path in train.paths + test.paths) == sorted(labels)
    for part in (train, test):
        np.testing.assert_array_equal(part.Y, [labels[path.name] for path in part.paths])


def test_a_bad_cell_of_the_subset_is_named(data):
    layouts.write_coco_subset(data)
    with (data / "coco_photos/labels.csv").open("a") as file:
        file.write("odd.jpg,yes" + ",0" * 9 + "\n")
    with pytest.raises(ValueError, match=r"labels\.csv.*odd\.jpg"):
        coco.subset()


def test_a_cut_off_or_inconsistent_file_is_named(data):
    layouts.write_coco(data)
    file = data / "coco/annotations/instances_val2014.json"
    content = json.loads(file.read_text())
    content["annotations"][0]["category_id"] = 91
    for text, message in [(json.dumps(content), "id 91"), (file.read_text()[:99], "line 1")]:
        file.write_text(text)
        with pytest.raises(ValueError, match=rf"instances_val2014\.json is not .*{message}"):
            coco.photos("val")


def test_full_features_come_from_alexnet(data, monkeypatch):
    labels, asked = layouts.write_coco(data), layouts.small_backbones(monkeypatch)
    train, test = coco.full_features("cpu")
    assert set(asked) == {"alexnet"}
    assert train.X.shape == test.X.shape == (8, 8)
    np.testing.assert_array_equal(test.Y, labels["val"])
