"""Stored work: where it goes, how it is named, and writing it whole or not at all."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import torch


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces ``path`` only once it is complete and on disk."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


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
