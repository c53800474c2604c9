"""From a file to its text or its data frame, whatever its compression and encoding."""

import io
import json
import os
import unicodedata
import zipfile
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd
from bs4 import UnicodeDammit
from xopen import xopen

from .._support import limits
from .._support.names import as_text

Source: TypeAlias = str | os.PathLike[str] | IO | pd.DataFrame
_WORKBOOK_PARTS = {"xl/workbook.xml", "META-INF/manifest.xml"}  # Excel's, and OpenDocument's.


def read(source: Any, encoding: str | None = None) -> tuple[Path, str | pd.DataFrame]:
    """What to call a source, and its contents. A workbook's are tab-separated text."""
    if isinstance(source, pd.DataFrame) or hasattr(source, "to_pandas"):
        frame = source if isinstance(source, pd.DataFrame) else source.to_pandas()
        return Path("the data frame"), frame
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name its files, or use read_photos for images.")
        limits.check(path, path.stat().st_size, limits.TEXT_BYTES, "bytes")
        data: Any = path.read_bytes()
    elif hasattr(source, "read"):
        path = Path(str(getattr(source, "name", "the open file")))
        data = source.read(limits.TEXT_BYTES + 1)
        limits.check(path, len(data), limits.TEXT_BYTES, "bytes")
    else:
        raise TypeError(
            f"Give a path, an open file or a data frame, not this {type(source).__name__}. For "
            "arrays of answers, use Feedback.from_tags, from_answers or from_comparisons."
        )
    if isinstance(data, bytes):
        data = _unpacked(path, data) if data else ""
    if isinstance(data, pd.DataFrame):
        return path, data
    text = _decoded(path, data, encoding) if isinstance(data, bytes) else data
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\r\r\n", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path}, line {line}: a NUL byte. Save the file as CSV or .xlsx.")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty.")
    limits.check(path, max(text.count("\n"), text.count("\r")), limits.LINES, "lines")
    return path, text


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The lines of a text file. See :func:`lines_of`."""
    return lines_of(path, str(read(path, encoding)[1]))


def lines_of(path: Path, text: str) -> list[str]:
    """Its lines, without their ends. Line ``i + 1`` of an editor is item ``i``."""
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    lines = text.removesuffix("\n").split("\n")
    limits.check(path, max(map(len, lines)), limits.LINE_LENGTH, "characters on one line")
    return lines


def _unpacked(path: Path, packed: bytes) -> bytes | str | pd.DataFrame:
    most = min(limits.TEXT_BYTES, max(limits.FREE_BYTES, limits.EXPANSION * len(packed)))
    file = io.BytesIO(packed)
    try:
        if packed.startswith(b"PAR1") and packed.endswith(b"PAR1"):
            return pd.read_parquet(file)
        if not packed.startswith(b"PK\x03\x04"):  # A zip is an archive, which xopen does not open.
            data = xopen(file, "rb", threads=0).read(most + 1)
            limits.check("its text", len(data), most, "bytes or more", "If it is sound, unpack it")
            return data
        archive = zipfile.ZipFile(file)
        size = sum(member.file_size for member in archive.infolist())
        limits.check("its files", size, most, "bytes", "If it is sound, unpack it")
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if _WORKBOOK_PARTS.intersection(names):
            return _workbook(file)
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files. Unzip it")
        return archive.read(names[0])
    except ImportError as error:
        raise ImportError(
            f'{path}: {error} For most: pip install "pro-companion[tables]"'
        ) from None
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        raise ValueError(f"{path} cannot be read: {error}.") from None


def _workbook(file: IO[bytes]) -> str:
    sheets = pd.read_excel(file, None, header=None, dtype=object, keep_default_na=False)
    filled = [sheet for sheet in sheets.values() if not sheet.empty]
    if len(filled) != 1:
        raise ValueError(
            f"it has {len(filled)} filled sheets. Pass pandas.read_excel(path, name, dtype=str)"
        )
    return filled[0].map(as_text).to_csv(sep="\t", header=False, index=False)


def _decoded(path: Path, data: bytes, encoding: str | None) -> str:
    usual = [json.detect_encoding(data), "cp1252"]  # Statistical detectors misread short files.
    try:
        found = encoding or UnicodeDammit(data, user_encodings=usual).original_encoding
        return data.decode(found if encoding or found == "cp1252" else usual[0])  # type: ignore[arg-type]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: not valid {encoding or error.encoding.upper()}. Save the file "
            "as UTF-8, or name its encoding, as in encoding='cp1250'."
        ) from None
