import gzip

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification

from pro_companion.experiments.data import generated, glyphs


def test_no_glyph_is_in_both_parts_and_labels_match_the_glyphs():
    shades = np.arange(1, 51)
    squares = np.ones((50, 4, 4)) * shades[:, None, None]
    train, test = glyphs.compose_split(squares, shades % 10, 200, 100, (10, 10))
    assert set(np.unique(train.X)) & set(np.unique(test.X)) == {0}
    for image, y in zip(train.X, train.Y, strict=True):
        assert (image > 0).sum() == 2 * 16
        assert set(np.flatnonzero(y)) == set(image[image > 0] % 10)


def test_the_publishers_files_are_read_and_damage_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PRO_COMPANION_DATA", str(tmp_path))
    raw = tmp_path / "KMNIST" / "raw"
    raw.mkdir(parents=True)
    (raw / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + b"\xff" * 7_840_000))
    labels = raw / "t10k-labels-idx1-ubyte.gz"
    labels.write_bytes(gzip.compress(bytes(8) + b"\x07" * 10_000))
    train, test = glyphs.multi_glyphs("multi-kmnist")
    assert train.X.shape == (6000, 4096) and (test.X.sum(1) == 2 * 784).all()
    assert test.Y.sum(0).tolist() == [0] * 7 + [4000, 0, 0]
    low, _ = glyphs.multi_glyphs("multi-kmnist", height=30)
    assert low.X.shape == (6000, 30 * 64) and (low.X.sum(1) == 2 * 784).all()
    labels.write_bytes(labels.read_bytes()[:30])
    with pytest.raises(ValueError, match=r"t10k-labels-idx1-ubyte\.gz is not a whole IDX file"):
        glyphs.multi_glyphs("multi-kmnist")


@pytest.mark.parametrize("labels", [2, 9])
def test_label_counts_follow_scikit_learns_generator(labels):
    train, test = generated.synthetic(classes=10, labels=labels, n=5000)
    _, Y = make_multilabel_classification(
        4000, n_classes=10, n_labels=labels, allow_unlabeled=False, random_state=0
    )
    ours, theirs = (np.bincount(y.sum(1), minlength=11) / 4000 for y in (train.Y, Y))
    np.testing.assert_allclose(ours, theirs, atol=0.03)
    np.testing.assert_allclose(np.linalg.norm(test.X, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("deficit", [0, 0.2, 0.8])
def test_the_papers_deletion_takes_an_exact_total_and_leaves_every_class_some_tags(deficit):
    Y = generated.synthetic(n=2000)[0].Y
    tags = generated.multinomial_tags(Y, deficit, np.random.default_rng(0))
    kept = tags.sum(0) / Y.sum(0)
    assert (tags <= Y).all() and Y.sum() - tags.sum() == round(deficit * Y.sum())
    assert kept.min() >= 0.05 and (np.ptp(kept) > 0.4) == (deficit > 0)


def test_case_control_tags_are_single_and_as_likely_whatever_else_is_relevant():
    Y = np.tile([[1, 0, 0, 0], [1, 1, 1, 0]], (20_000, 1))
    tags = generated.case_control_tags(Y, 0.8, np.random.default_rng(0))
    assert tags.sum(1).max() == 1
    np.testing.assert_allclose(tags.reshape(-1, 2, 4).mean(0), 0.2 * Y[:2], atol=0.01)
    with pytest.raises(ValueError, match="deficit must be at least"):
        generated.case_control_tags(Y, 0.5, np.random.default_rng(0))
