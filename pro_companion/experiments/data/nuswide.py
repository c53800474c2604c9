"""NUS-WIDE, in its publishers' layout, zipped or unpacked. See :doc:`/book/datasets`."""

import zipfile

import numpy as np

from ..._support.devices import Device
from ..._support.notices import warn
from ...datasets.base import Dataset
from ...datasets.images import Photos
from ...encoders.backbones import frozen
from .folder import reading, require


def _lines(archive: str, member: str) -> list[str]:
    """The lines of a member of an archive, wherever unpacking put it, or else in the archive."""
    places = [f"nuswide/{archive}.zip", f"nuswide/{member}", f"nuswide/{archive}/{member}"]
    (path,) = require("nuswide-full", places)
    if path.suffix != ".zip":
        content = path.read_bytes()
    else:
        with reading(path, "NUS-WIDE"), zipfile.ZipFile(path) as file:
            names = [name for name in file.namelist() if f"/{name}".endswith(f"/{member}")]
            content = file.read(names[0] if names else member)
    return [line.strip() for line in content.decode("utf-8-sig", "replace").rstrip().splitlines()]


def labels(split: str) -> tuple[np.ndarray, list[str]]:
    """The labels of ``"train"`` or ``"test"``, and their names. Rows with no label are kept."""
    names = _lines("ConceptsList", "Concepts81.txt")
    columns: list[np.ndarray] = []
    for name in names:
        member = f"TrainTestLabels/Labels_{name}_{split.title()}.txt"
        values = np.array(_lines("Groundtruth", member))
        if columns and len(values) != len(columns[0]):
            raise ValueError(
                f"{member} has {len(values)} lines, but the file of {names[0]!r} has "
                f"{len(columns[0])}. Download Groundtruth.zip again."
            )
        if len(garbled := np.flatnonzero((values != "0") & (values != "1"))):
            fault = f"{member}, line {garbled[0] + 1}: {str(values[garbled[0]])!r} is not 0 or 1."
            if len(garbled) > 1:  # The official files have a single garbled line.
                raise ValueError(f"{fault} Nor are {len(garbled) - 1} more. Restore the file.")
            warn(f"{fault} It is read as 0.")
        columns.append(values == "1")
    return np.stack(columns, axis=1).astype(np.int8), names


def photos(split: str) -> Photos:
    """The photographs of ``"train"`` or ``"test"``, for readers who have the ``Flickr`` folder."""
    *_, folder = require("nuswide-full")
    Y, names = labels(split)
    member = f"{split.title()}Imagelist.txt"
    paths = [folder / line.replace("\\", "/") for line in _lines("ImageList", member)]
    if len(paths) != len(Y):
        raise ValueError(f"{member} lists {len(paths)} images, but {len(Y)} have labels.")
    return Photos(paths, Y, names)


def full_features(device: Device = None) -> tuple[Dataset, Dataset]:
    """The PU paper's features: AlexNet's seventh layer, on all of ``train`` and ``test``."""
    return frozen(photos("train"), photos("test"), "alexnet", device)
