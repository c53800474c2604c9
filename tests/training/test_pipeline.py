import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pro_companion.datasets.images import decode
from pro_companion.training import pipeline
from pro_companion.training.pipeline import ImageBank
from tests import layouts

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    with pytest.MonkeyPatch.context() as patch:
        paths = layouts.pictures(layouts.folders(folder, patch), 11).paths
        patch.setattr(pipeline, "CHUNK", 4)
        banks = [ImageBank(paths, 8, CPU, crop=7)]
        patch.setattr(pipeline, "HOST_LIMIT", 0)
        banks.append(ImageBank(paths, 8, CPU, crop=7))
    assert banks[0].resident and not banks[1].resident
    assert not list((folder / "cache").iterdir())
    return np.stack([decode(path, 8) for path in paths]), *banks


def views(image, size):
    """Every crop of an image, and its mirror image."""
    corners = range(len(image) - size + 1)
    crops = [image[y : y + size, x : x + size] for y in corners for x in corners]
    return [view.tobytes() for crop in crops for view in (crop, crop[:, ::-1])]


@settings(max_examples=20, deadline=None)
@given(batch=st.integers(1, 13), seed=st.integers(0, 99))
def test_batches_are_crops_of_distinct_rows_whether_held_or_streamed(photos, batch, seed):
    images, *banks = photos
    held, streamed = (bank.epoch(batch, np.random.default_rng(seed)) for bank in banks)
    seen = []
    for (rows, pixels), (same_rows, same_pixels) in zip(held, streamed, strict=True):
        assert torch.equal(rows, same_rows) and torch.equal(pixels, same_pixels)
        for row, crop in zip(rows.tolist(), pixels.numpy(), strict=True):
            assert crop.tobytes() in views(images[row], 7)
            seen.append(row)
    assert len(set(seen)) == len(seen) == 11 - 11 % min(batch, 11)


def test_every_crop_and_mirror_image_occurs(photos):
    images, bank, _ = photos
    rng, seen = np.random.default_rng(0), set()
    for _ in range(100):
        ((rows, pixels),) = bank.epoch(11, rng)
        seen.add(pixels[rows == 0].numpy().tobytes())
    assert seen == set(views(images[0], 7))


def test_whole_gives_the_photographs_unchanged(photos):
    images, *banks = photos
    for bank in banks:
        np.testing.assert_array_equal(torch.cat(list(bank.whole(4))), images)
