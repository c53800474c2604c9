"""Which of some files a cell names."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from .._support.names import fold

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff")
# Label Studio serves a file from upload/<project>/<8 hex digits>-<name>, perhaps behind a host or
# as a query's value; or from local-files/?d=<path>.
UPLOAD = re.compile(r"(?:\S*[/=])?upload/(?:\d+/)?[0-9a-f]{8}-([^/?]+)(?:\?.*)?")
_SERVED = re.compile(r"(?:\S*/)?(?:data/upload/\d+/|local-files/?\?d=)(.+)")


def served_name(address: str) -> str:
    """The name of a file that Label Studio serves. Other text is left as it is."""
    served = UPLOAD.fullmatch(address) or _SERVED.fullmatch(address)
    return unquote(served[1]) if served else address


class PathFinder:
    """Finds files under ``root`` by a whole path, or else by the end of one."""

    def __init__(self, paths: Sequence[Path], root: Path, table_folder: Path) -> None:
        self._bases = (root, table_folder)
        self._whole = {os.path.abspath(path): place for place, path in enumerate(paths)}
        self._endings: dict[str, list[int]] = defaultdict(list)
        self._from_root: dict[str, list[int]] = defaultdict(list)
        self._uploaded: dict[str, list[int]] = defaultdict(list)
        root_name = Path(os.path.abspath(root)).name
        for place, path in enumerate(paths):
            below = path.relative_to(root).as_posix()
            # In an upload's name a space becomes _, and other punctuation is dropped.
            self._uploaded[re.sub(r"[^-\w.]", "", fold(path.name.replace(" ", "_")))].append(place)
            for ending in _endings(below):
                for spelling in {ending, os.path.splitext(ending)[0]}:
                    self._endings[spelling].append(place)
            whole = fold(f"{root_name}/{below}")
            for spelling in {whole, os.path.splitext(whole)[0]}:
                self._from_root[spelling].append(place)

    def find(self, cell: str) -> list[int]:
        """The places of all the files that fit the cell."""
        name = served_name(cell).replace("\\", "/")
        if UPLOAD.fullmatch(cell) and (found := self._uploaded.get(fold(name))):
            return found
        for base in self._bases:
            if (path := os.path.abspath(os.path.join(base, name))) in self._whole:
                return [self._whole[path]]
        if found := self._endings.get(fold(name)) or self._uploaded.get(fold(name)):
            return found
        # A path from elsewhere must pass through a folder of the root's name. A URL need not.
        is_url = "://" in name
        index = self._endings if is_url else self._from_root
        endings = _endings(unquote(name.partition("?")[0]) if is_url else name)
        return next((index[ending] for ending in endings if ending in index), [])


def _endings(path: str) -> list[str]:
    """a/b/c, b/c and c, without regard to case."""
    parts = fold(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
