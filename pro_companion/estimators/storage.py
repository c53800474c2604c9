"""Saved models: an uncompressed ``.npz`` of arrays, one of which holds a JSON header.

A fine-tuned encoder's weights are one more member of the archive, ``encoder.safetensors``.
"""

import json
import os
import zipfile
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

from .._support.files import atomic_write
from ..answers.factors import NoiseRates
from ..encoders.maps import FeatureMap
from ..encoders.scorer import Scorer
from ..fitting.annotators import Annotators
from .decisions import FitSummary
from .encoding import Encoding, checked_descriptions
from .finetuning import FineTuning
from .inputs import named_values

# Format 1 is the same, without "arrays", "team", the noise rates, "columns", "base_weight" and
# whatever concerns an encoder. Format 2 has one pretrained encoder at most, no thresholds, and no
# "name_means", "by_label" or "link", which was the logit. Format 3 has "centres" for a kernel, in
# place of "seed" and "width", and no "reads_all".
FORMAT = 4
_FITTED = (
    "n_features_in_",
    "feature_names_in_",
    "label_names_",
    "l2_",
    "kernel_",
    "prior_",
    "held_out_loss_",
)
TUNED = "encoder.safetensors"


def _plain(value: Any) -> Any:
    return np.asarray(value.cpu() if hasattr(value, "cpu") else value).tolist()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator. Its device, and a generator given as its seed, are left out."""
    parameters = model.get_params() | {"device": None}
    if not isinstance(model.random_state, Integral):
        parameters["random_state"] = None
    for name in "prior", "propensity":
        if by_name := named_values(parameters.get(name)):
            parameters[name] = by_name
    if model.label_names is not None:
        parameters["label_names"] = model.label_names_
    header = {
        "format": FORMAT,
        "estimator": model._stored_as,
        "parameters": parameters,
        "fitted": {name: getattr(model, name) for name in _FITTED if hasattr(model, name)},
    }
    arrays = vars(model._scorer) | vars(model._scorer.map)
    del arrays["map"]
    header |= {name: arrays.pop(name) for name in ("unit_rows", "seed", "width", "link")}
    if model._annotators is not None:
        header["team"] = team = vars(model._annotators).copy()
        arrays |= {name: rate.numpy() for name, rate in team.pop("rates")._asdict().items()}
        arrays["by_label"] = team.pop("by_label")
    if model._summary is not None:
        arrays |= model._summary._asdict()
    if (encoding := model._encoding) is not None:
        header["encoder"], more = encoding.stored()
        arrays |= more
        parameters["descriptions"] = (
            checked_descriptions(model.descriptions, model.label_names_) or None
        )
        listed = model.encoder if isinstance(model.encoder, list) else [model.encoder]
        if not all(isinstance(one, str) for one in listed):
            parameters["encoder"] = None  # The records stand for it.
        if isinstance(model.finetune, FineTuning):
            parameters["finetune"] = asdict(model.finetune)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    header["arrays"] = sorted(arrays)
    text = json.dumps(header, default=_plain).encode()
    with atomic_write(Path(path).expanduser()) as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)
        if encoding is not None and encoding.weights is not None:
            with zipfile.ZipFile(file, "a") as archive:
                archive.writestr(TUNED, encoding.weights)


def load(path: str | os.PathLike[str], *classes: Any) -> Any:
    """Read what ``save`` wrote of an estimator of one of those classes."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if any(member.compress_type for member in archive.infolist()):
                    raise ValueError("it is compressed")
                header = json.loads(_array(archive, "header").tobytes())
                if header["format"] in range(1, FORMAT + 1):
                    return _model(header, archive, {c.__name__: c for c in classes})
        except Exception as error:  # Damage surfaces in zipfile, NumPy and json as many types.
            raise ValueError(
                f"{path} is damaged, or is not a model that save() wrote ({error})."
            ) from None
    raise ValueError(
        f"{path} has format {header['format']!r}, but this release reads formats 1 to {FORMAT}. "
        "Upgrade pro-companion."
    )


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1) or not np.isfinite(array).all():  # Reading to the end checks the CRC.
            raise ValueError(f"its {name} is not an array of finite numbers")
    return array


def _model(header: Any, archive: zipfile.ZipFile, classes: Any) -> Any:
    model = classes[header["estimator"]](**header["parameters"])
    for name in header["fitted"].keys() & _FITTED:
        value = header["fitted"][name]
        dtype = {"prior_": float, "feature_names_in_": object}.get(name)
        setattr(model, name, value if dtype is None else np.array(value, dtype))

    members = [name for name in archive.namelist() if name not in ("header.npy", TUNED)]
    names = [name.removesuffix(".npy") for name in members]
    arrays = {name: _array(archive, name) for name in names}
    if header["format"] > 1 and sorted(arrays) != header["arrays"]:
        raise ValueError("an array is missing")
    to = FeatureMap(
        arrays["offset"],
        arrays["scale"],
        header["unit_rows"],
        arrays.get("centres"),
        arrays.get("columns"),
        header.get("seed"),
        header.get("width", 1.0),
    )
    link = header.get("link", "logit")
    base_weight = arrays.get("base_weight")
    model._scorer = Scorer(to, arrays["weight"], arrays["bias"], base_weight, link)
    blank = scipy.sparse.csr_array((1, model.n_features_in_))
    if model._scorer(blank).shape != (1, len(model.label_names_)):
        raise ValueError("its arrays do not fit together")
    if "team" in header:
        rates = NoiseRates(*(torch.from_numpy(arrays[name]) for name in NoiseRates._fields))
        by_label = arrays.get("by_label", np.empty((0, 4)))
        model._annotators = Annotators(rates, by_label, **header["team"])
    if "histogram" in arrays:
        model._summary = FitSummary(*(arrays[name] for name in FitSummary._fields))
    if "encoder" in header:
        tuned = archive.read(TUNED) if header["encoder"]["tuned"] else None
        model._encoding = Encoding.restored(header["encoder"], arrays, tuned)
        model.encoder = model.encoder or model._encoding.named()
        if isinstance(model.finetune, dict):
            model.finetune = FineTuning(**model.finetune)
    return model
