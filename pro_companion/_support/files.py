"""Stored work: where it goes, how it is named, and writing it whole or not at all."""

import hashlib
import os
import shutil
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import safer
import torch
from filelock import FileLock


class FileInUseError(PermissionError):
    """A file could not be replaced, as on Windows while another program has it open."""


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Take turns at ``path`` with other processes and threads, and get a free name beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")) as lock:
        try:
            scratch = path.with_name(f".{path.name}.new")
            scratch.unlink(missing_ok=True)  # What a killed writer left.
            yield scratch
        finally:
            with suppress(OSError):  # filelock allows this from 3.30. On Windows it does it itself.
                os.unlink(lock.lock_file)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Any]:
    """Open a file that replaces ``path`` once it is complete. A link and the mode stay.

    Writers take turns, so the block may read the old file and write it back with changes.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() and target.stat().st_mode & stat.S_IWUSR):
        raise PermissionError(f"{path} is a folder, or is read-only. Give another name.")
    with locked(target) as scratch, safer.open(target, "w+b", temp_file=scratch) as file:
        if target.exists():
            shutil.copymode(target, scratch)  # Private from its first byte.
        yield file
        file.flush()
        os.fsync(file)  # type: ignore[arg-type]
        try:
            file.close()
        except PermissionError:
            raise FileInUseError(f"{path} is open in another program. Close it.") from None


def remove(path: Path) -> None:
    """Delete a file that is no longer needed, and whatever a killed writer of it left behind."""
    with locked(path):
        path.unlink(missing_ok=True)


def check_archive(file: Path) -> None:
    """Raise unless every member matches its checksum, which NumPy and PyTorch do not ensure."""
    with zipfile.ZipFile(file) as archive:
        if member := archive.testzip():
            raise zipfile.BadZipFile(f"{member} fails its checksum")


def cache_folder() -> Path:
    """The folder that ``PRO_COMPANION_CACHE`` names, or else ``~/.cache/pro_companion``."""
    return Path(os.environ.get("PRO_COMPANION_CACHE") or "~/.cache/pro_companion").expanduser()


def fingerprint(*parts: object) -> str:
    """A short hash of tensors, bytes and text, to name stored work."""
    digest = hashlib.sha256()
    for part in parts:
        part = part.cpu().double().numpy().tobytes() if isinstance(part, torch.Tensor) else part
        digest.update(part if isinstance(part, bytes) else str(part).encode())
    return digest.hexdigest()[:20]
