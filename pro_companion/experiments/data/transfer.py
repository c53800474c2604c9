"""Fetching files and archives into the data folder: resumably, and whole or not at all."""

import hashlib
import logging
import shutil
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..._support.files import locked
from .folder import data_folder, reading

RETRIES = 4  # After a failure. An address that gives no answer is followed by the next.
CONNECTIONS = 8  # For many small files, whose time is the wait for each.
LOG = logging.getLogger(__name__)


class Remote(NamedTuple):
    """A path in the data folder, its addresses in order, and its MD5 or SHA-256 sum if known."""

    path: str
    urls: Sequence[str]
    checksum: str = ""


def _is_sound(part: Path, remote: Remote) -> bool:
    """Whether it has the checksum; or else is a whole photograph, or at least no web page."""
    with part.open("rb") as file:
        if remote.checksum:
            algorithm = "md5" if len(remote.checksum) == 32 else "sha256"
            return hashlib.file_digest(file, algorithm).hexdigest() == remote.checksum
        if not remote.path.endswith(".jpg"):
            return file.read(1000).lstrip()[:1] not in (b"<", b"")
        try:
            return bool(Image.open(file).load())
        except OSError:
            return False


def fetch(*remotes: Remote) -> None:
    """Put those files in the data folder, unless they are there. An unfinished one is continued."""
    from pypdl import Pypdl  # Slow to import.

    with locked(data_folder() / remotes[0].path):
        wanted = {str(data_folder() / f"{remote.path}.part"): remote for remote in remotes}
        tasks = [
            {"file_path": part, "url": remote.urls[0], "mirrors": list(remote.urls[1:])}
            for part, remote in wanted.items()
            if not (data_folder() / remote.path).exists()
        ]
        if not tasks:
            return
        done = Pypdl(logger=LOG, max_concurrent=CONNECTIONS).start(
            tasks=tasks,
            segments=1,
            retries=RETRIES,
            headers={"Accept-Encoding": "identity"},  # So that a range counts the file's own bytes.
            proxy=urllib.request.getproxies().get("https"),
        )
        for part in (Path(result.path) for _, result in done):
            if _is_sound(part, wanted[str(part)]):
                part.replace(part.with_suffix(""))
            part.unlink(missing_ok=True)
    if failed := [remote for remote in remotes if not (data_folder() / remote.path).exists()]:
        raise OSError(f"No answer, or a wrong file, from {' or '.join(failed[0].urls)}.")


def _merge(source: Path, target: Path, last: set[Path]) -> None:
    """Move a tree into place, with the targets in ``last`` after the rest. None is overwritten."""
    if not target.exists():
        shutil.move(source, target)
    elif source.is_dir():
        for child in sorted(source.iterdir(), key=lambda path: target / path.name in last):
            _merge(child, target / child.name, last)


def unpack(archive: Remote, into: str, gives: Sequence[str]) -> None:
    """Fetch an archive, unpack it ``into`` a folder and delete it, unless what it gives is there.

    Those paths are put in place last, so that an interrupted unpacking never looks finished.
    """
    file = data_folder() / archive.path
    staging = data_folder() / f"{archive.path}.unpacking"
    marks = [data_folder() / path for path in gives]
    with locked(staging):
        if all(mark.exists() for mark in marks):
            return
        fetch(archive)
        with reading(file, "archive"):
            guard: Any = None if file.suffix == ".zip" else "data"  # A zip file needs none.
            shutil.unpack_archive(file, staging, filter=guard)
        last = {path for mark in marks for path in (mark, *mark.parents)}
        _merge(staging, data_folder() / into, last)
        shutil.rmtree(staging, ignore_errors=True)
        file.unlink()
