import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from pro_companion._support import limits
from pro_companion.datasets.images import PhotoError, Photos, checksums, decode, decode_all


def palette_with_a_clear_colour():
    image = Image.new("P", (9, 7), 0)
    image.putpalette([10, 20, 30])
    image.info["transparency"] = 0
    return image


@pytest.mark.parametrize(
    ("image", "suffix", "colour"),
    [
        (Image.new("RGB", (90, 70), (200, 100, 50)), "jpg", (200, 100, 50)),
        (Image.new("L", (9, 7), 77), "jpg", (77, 77, 77)),
        (Image.new("1", (9, 7), 1), "png", (255, 255, 255)),
        (Image.new("CMYK", (9, 7), (0, 255, 255, 0)), "jpg", (255, 0, 0)),
        (Image.new("RGBA", (9, 7), (0, 0, 255, 128)), "png", (127, 127, 255)),
        (Image.new("LA", (9, 7), (0, 0)), "png", (255, 255, 255)),
        (palette_with_a_clear_colour(), "png", (255, 255, 255)),
        (Image.new("I;16", (9, 7), 100 * 257), "png", (100, 100, 100)),
        (Image.new("I;16", (9, 7), 100 * 257), "tiff", (100, 100, 100)),
    ],
)
def test_every_kind_of_pixel_becomes_rgb(tmp_path, image, suffix, colour):
    image.save(tmp_path / f"a.{suffix}")
    pixels = decode(tmp_path / f"a.{suffix}", 4)
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels, np.broadcast_to(colour, (4, 4, 3)), atol=2)


def test_a_photograph_taken_sideways_is_turned_upright(tmp_path):
    upright = np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # "Turn a quarter clockwise to view."
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(decode(tmp_path / "a.png", 6), upright)


def test_many_photographs_keep_their_order(tmp_path):
    paths = [tmp_path / f"{shade}.png" for shade in range(40)]
    for shade, path in enumerate(paths):
        Image.new("L", (3 + shade, 5), shade).save(path)
    assert decode_all(paths, 2)[:, 0, 0, 0].tolist() == list(range(40))


@pytest.mark.parametrize("kept", [0, 10, 700])
def test_a_cut_off_file_is_named(tmp_path, kept):
    path = tmp_path / "cut.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype="B")).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(PhotoError, match=r"cut\.jpg is unreadable.*Restore it"):
        decode_all([path], 8)


@pytest.mark.parametrize("read", [checksums, lambda paths: decode_all(paths, 8)])
def test_a_missing_file_is_named(tmp_path, read):
    with pytest.raises(PhotoError, match=r"gone\.jpg is missing"):
        read([tmp_path / "gone.jpg"])


def test_labels_must_match_the_paths():
    with pytest.raises(ValueError, match=r"\(2, 2\), but .* need \(1, 2\)"):
        Photos(["a.jpg"], np.eye(2), ["sky", "sun"])


def test_an_unsorted_glob_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(ValueError, match=r"sorted\(folder.glob"):
        checksums(tmp_path.glob("*.jpg"))


RAMP = np.tile(np.linspace(0, 1, 16), (16, 1))
NOISE = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("low", "high", "dtype", "suffix"),
    [
        *((0, 2**bits - 1, "u2", "png") for bits in (8, 10, 12, 14, 16)),
        (0, 4095, ">u2", "tif"),
        (30000, 30400, "u2", "png"),
        (-1000, 3000, "i4", "tif"),
        (0, 2**30, "i4", "tif"),
        *((0, high, "f4", "tif") for high in (1e-4, 1, 3, 255, 65535, 1e9)),
        (-1, 1, "f4", "tif"),
    ],
)
def test_pixels_of_any_range_keep_their_contrast(tmp_path, low, high, dtype, suffix):
    Image.fromarray((low + RAMP * (high - low)).astype(dtype)).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(decode(tmp_path / f"a.{suffix}", 16)[..., 0], 255 * RAMP, atol=2)


def test_a_pixel_that_is_not_a_number_is_black(tmp_path):
    Image.fromarray(np.where(RAMP == 0, np.nan, RAMP).astype("f4")).save(tmp_path / "a.tif")
    np.testing.assert_allclose(decode(tmp_path / "a.tif", 16)[:, 1:, 0], 255 * RAMP[:, 1:], atol=1)
    assert decode(tmp_path / "a.tif", 16)[0, 0, 0] <= 17


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_deep_colour_that_comes_out_black_is_refused(tmp_path):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(struct.pack(">B3H", 0, 1023, 500, 0)))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
    with pytest.raises(PhotoError, match=r"a\.png .* those are black"):
        decode(tmp_path / "a.png", 1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(NOISE).save(path, exif=exif)
    with Image.open(path) as file:
        np.testing.assert_array_equal(decode(path, 16), ImageOps.exif_transpose(file))


def test_a_mistyped_exif_field_does_not_stop_the_turn(tmp_path):
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 3)
    signed_resolution = struct.pack("<HHII", 0x011A, 10, 1, 38)  # It should be unsigned.
    fields = orientation + signed_resolution + struct.pack("<Iii", 0, -72, 1)
    Image.fromarray(NOISE).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + fields)
    Image.fromarray(NOISE).save(tmp_path / "b.jpg")
    upside_down = decode(tmp_path / "b.jpg", 16)[::-1, ::-1]
    np.testing.assert_array_equal(decode(tmp_path / "a.jpg", 16), upside_down)


def test_metadata_that_pillow_cannot_pass_is_named(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(NOISE).save(path)
    sound = path.read_bytes()
    path.write_bytes(sound[:33] + chunk(b"pHYs", b"\0") + sound[33:])
    with pytest.raises(PhotoError, match=r"a\.png is unreadable"):
        decode(path, 16)


def test_a_jpeg_may_be_larger_than_other_formats(tmp_path, monkeypatch):
    for suffix in ("jpg", "png"):
        Image.new("L", (64, 64), 77).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert (decode(tmp_path / "a.jpg", 4) == 77).all()
    with pytest.raises(PhotoError, match=r"a\.png is too large.*Scale it down"):
        decode(tmp_path / "a.png", 4)
    monkeypatch.setattr(limits, "JPEG_PIXELS", 4000)
    with pytest.raises(PhotoError, match="4,096 pixels, but the limit is 4,000"):
        decode(tmp_path / "a.jpg", 4)
