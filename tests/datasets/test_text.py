import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pro_companion._support import limits
from pro_companion.datasets.text import read_lines

LINES = ["item,café", "", "007,1"]
TEXT = "\n".join(LINES) + "\n"


def read(tmp_path, data, **options):
    (tmp_path / "file").write_bytes(data)
    return read_lines(tmp_path / "file", **options)


def zipped(data, names=("table.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings_and_line_ends(tmp_path, encoding, end):
    assert read(tmp_path, TEXT.replace("\n", end).encode(encoding)) == LINES


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(["ÿ", "€", "±", "µm", "Größe", "“x”", "1", "||"]), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]),
)
def test_short_and_odd_text_is_never_garbled(tmp_path_factory, words, encoding):
    line = "id," + ",".join(words)
    assert read(tmp_path_factory.getbasetemp(), line.encode(encoding)) == [line]


def test_contents_decide_and_not_the_suffix(tmp_path):
    (tmp_path / "unpacked.csv.gz").write_text(TEXT, encoding="utf-8")
    assert read_lines(tmp_path / "unpacked.csv.gz") == LINES


def test_a_named_encoding(tmp_path):
    assert read(tmp_path, "śnieg".encode("cp1250"), encoding="cp1250") == ["śnieg"]


def test_accents_are_composed(tmp_path):
    assert read(tmp_path, "cafe\u0301".encode()) == ["caf\u00e9"]


@pytest.mark.parametrize("pack", PACKERS)
def test_compression_is_recognised_without_a_suffix(tmp_path, pack):
    assert read(tmp_path, pack(TEXT.encode())) == LINES


@pytest.mark.parametrize("pack", PACKERS)
def test_an_interrupted_download(tmp_path, pack):
    with pytest.raises(ValueError, match="cannot be read"):
        read(tmp_path, pack(TEXT.encode())[:-9])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "is empty"),
        (b"item,a\n1,\x002\n", "line 2: a NUL"),
        (b"a\n\x81\n", "line 2: not valid UTF-8"),
        (zipped(b"x", ["a.csv", "b.csv"]), "holds 2 files"),
    ],
)
def test_what_is_not_text_is_named(tmp_path, data, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, data)


def test_a_decompression_bomb_is_refused_without_unpacking_it(tmp_path):
    with pytest.raises(ValueError, match="bytes or more, but the limit"):
        read(tmp_path, bz2.compress(b"0" * 2**24) * 1024)  # 16 GiB of text


@pytest.mark.parametrize("limit", ["TEXT_BYTES", "LINES", "LINE_LENGTH"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ValueError, match="the limit is 2"):
        read(tmp_path, TEXT.encode())
