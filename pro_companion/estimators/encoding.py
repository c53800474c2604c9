"""What a model keeps of its encoder, so that it takes raw inputs. See :doc:`/book/project`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from .._support.names import index_of, places
from ..encoders import words
from ..encoders.backbones import Backbone
from ..encoders.photos import PhotoEncoder
from ..encoders.pretrained import Named, Record, open_encoder
from ..encoders.sources import EncoderError
from ..encoders.texts import TextEncoder, checked_texts
from ..encoders.words import Words
from ..feedback.items import listed

Encoders = Named | Sequence[Named]
Folder = str | os.PathLike[str]

WORDS = Record(words.NAME, None, None, "", {"inputs": "texts"})
WORDS_SHARE = 0.5  # A name's spelling says less than its meaning, so its scores count half.
LEAST_SPREAD = 0.01  # Cosines that vary less than this are mostly chance, and are not blown up.


@dataclass(eq=False)
class _Pretrained:
    """A network that is found again by its record, and refused if it has changed."""

    record: Record
    tuned: bytes | None = field(default=None, repr=False)
    opened: PhotoEncoder | TextEncoder | None = field(default=None, repr=False)

    def __getstate__(self) -> dict:
        return vars(self) | {"opened": None}

    def network(self) -> PhotoEncoder | TextEncoder:
        if self.opened is None:
            self.opened = self.found_at(self.record.named()).network()
        return self.opened

    def found_at(self, place: Named) -> Self:
        opened, found = open_encoder(place)
        known = self.record
        if (found.checksum, found.preprocessing) != (known.checksum, known.preprocessing):
            change = "its weights or settings differ"
            if found.preprocessing != known.preprocessing:
                change = f"it prepares inputs as {found.preprocessing}, not {known.preprocessing}"
            raise EncoderError(
                f"The encoder {found.name} has changed since this model was fitted: {change}. "
                "Restore it, give the old one's folder as load_model(path, encoder=folder), or "
                "fit again."
            )
        if self.tuned is not None and isinstance(opened, PhotoEncoder):
            opened = opened.tuned(self.tuned)
        return replace(self, record=found, opened=opened)


@dataclass(eq=False)
class Encoding:
    """From texts or photographs to features, and from those to scores of the labels' names.

    :meth:`open` it, :meth:`fit` it to the training items, and then take the :meth:`features` and
    :meth:`name_scores` of any. The networks' features come first, and then those of ``"words"``.
    They suit a fit that standardises each column, as they suit one that does not.
    """

    networks: list[_Pretrained]
    has_words: bool
    words: Words | None = None
    names: np.ndarray | None = None
    """Of shape (q, d): each label's name or description, as a vector among the features."""
    name_means: np.ndarray | None = None
    """Of shape (q,): what :meth:`name_scores` takes off ``features @ names.T``."""
    described: dict[str, str | None] = field(default_factory=dict)
    """The labels that :meth:`fit` will embed, each with its description if it has one."""
    reads_all: bool = False
    """Whether a long text counts whole. Models of formats 2 and 3 read only its start."""

    @classmethod
    def open(
        cls, encoder: Encoders, labels: Sequence[str] = (), descriptions: object = None
    ) -> Self:
        """Load an encoder or a list of them, and refuse what can be before any item is encoded."""
        encoders = list(encoder) if isinstance(encoder, list | tuple) else [encoder]
        opened = [open_encoder(one) for one in encoders if one != words.NAME]  # type: ignore[arg-type]
        networks = [_Pretrained(record, opened=network) for network, record in opened]
        self = cls(networks, words.NAME in encoders, reads_all=True)
        if len({record.preprocessing["inputs"] for record in self.records}) != 1:
            raise ValueError("encoder must list some that all read texts, or all photographs.")
        given = checked_descriptions(descriptions, labels)
        reads_text = self.has_words or any(network.template for network, _ in opened)
        if given and not reads_text:
            raise ValueError(
                f"The encoder {self.records[0].name} reads no text, so it cannot use descriptions. "
                "Leave them out, or choose one such as 'google/siglip-base-patch16-224'."
            )
        if reads_text and (given or not all(label.isdecimal() for label in labels)):
            self.described = {label: given.get(label) for label in labels}
        return self

    @property
    def records(self) -> list[Record]:
        """What a saved model says of each encoder."""
        return [part.record for part in self.networks] + [WORDS] * self.has_words

    @property
    def reads_texts(self) -> bool:
        """Whether its items are texts, and not photographs."""
        return self.records[0].preprocessing["inputs"] == "texts"

    def named(self) -> Encoders:
        """What opens these very encoders again."""
        named = [record.named() for record in self.records]
        return named if len(named) > 1 else named[0]

    def _phrases(self, template: str) -> list[str]:
        return [
            (description or template.format(label.replace("_", " "))).strip() or "?"
            for label, description in self.described.items()
        ]

    def fit(self, X: object, device: torch.device) -> pd.DataFrame:
        """Learn the n-grams and how to score the names. Returns the features, which are cached."""
        items = raw_items(X)
        if self.has_words:
            self.words = Words.fit(checked_texts(items), self._phrases("{}"))
        blocks = self._blocks(items, device, keep=True)
        features = pd.DataFrame(_joined(blocks), index_of(X), copy=False)
        if self.described:
            self.names = self._names(blocks, device)
            # Some names lie nearer than others to every item. That is taken off, as far as the
            # items are enough to show it.
            scores = features.to_numpy() @ self.names.T
            self.name_means = scores.sum(0) / sum(scores.shape)
        return features

    def _names(self, blocks: list[np.ndarray], device: torch.device) -> np.ndarray:
        """Vectors whose scores average the encoders' cosines, each in units of its own spread."""
        names = [np.zeros((len(self.described), x.shape[1]), np.float32) for x in blocks]
        shares = np.zeros(len(blocks), np.float32)
        for k, part in enumerate(self.networks):
            if template := part.network().template:
                names[k] = part.network().embed(self._phrases(template), device)
                shares[k] = 1
        if self.words is not None:
            names[-1] = self.words(checked_texts(self._phrases("{}")))
            shares[-1] = WORDS_SHARE
        # Some items lie nearer than others to every name, which says nothing of their labels.
        # So the names' mean is taken off, as far as they are enough to show it.
        names = [v - v.sum(0) / (len(v) + 1) for v in names]
        spreads = np.sqrt([(x @ v.T).var(0).mean() for x, v in zip(blocks, names, strict=True)])
        shares /= np.maximum(spreads, LEAST_SPREAD)
        shares /= shares.sum() * _copies(blocks)
        return _joined([share * v for share, v in zip(shares, names, strict=True)])

    def _blocks(self, items: list[object], device: torch.device, keep: bool) -> list[np.ndarray]:
        blocks = [
            network.features(items, device, keep, self.reads_all)
            if isinstance(network := part.network(), TextEncoder)
            else network.features(items, device, keep)
            for part in self.networks
        ]
        return blocks if self.words is None else [*blocks, self.words(checked_texts(items))]

    def features(self, X: object, device: torch.device, keep: bool = False) -> pd.DataFrame:
        """A row for each item, under the ids that ``X`` has. Nothing is cached unless asked for."""
        keep = keep or bool(os.environ.get("PRO_COMPANION_CACHE_PREDICTIONS"))
        blocks = self._blocks(raw_items(X), device, keep)
        return pd.DataFrame(_joined(blocks), index_of(X), copy=False)

    def name_scores(self, features: pd.DataFrame) -> np.ndarray | None:
        """Of shape (n, q): how near each item lies to each name. None if there are no names."""
        if self.names is None:
            return None
        scores = features.to_numpy() @ self.names.T
        return scores if self.name_means is None else scores - self.name_means

    def tunable(self) -> PhotoEncoder:
        """The network that ``finetune`` trains."""
        network = self.networks[0].network() if self.networks else None
        if isinstance(network, PhotoEncoder) and len(self.records) == 1:
            return network
        raise ValueError(
            "Only an encoder of photographs can be fine-tuned, and only one. Leave finetune out."
        )

    @property
    def weights(self) -> bytes | None:
        """Fine-tuned weights, as the contents of a safetensors file."""
        return self.networks[0].tuned if self.networks else None

    def tuned(self, weights: bytes) -> Self:
        """The same, with those weights in the network."""
        part = _Pretrained(self.records[0], weights, self.tunable().tuned(weights))
        return replace(self, networks=[part])

    def moved(self, folders: Folder | Sequence[Folder]) -> Self:
        """The same, with each network looked for in its folder."""
        folders = [folders] if isinstance(folders, str | os.PathLike) else folders
        folders = [folder for folder in folders if folder != words.NAME]
        if len(folders) != len(self.networks):
            raise ValueError(
                f"The model has {len(self.networks)} pretrained encoder(s), but encoder names "
                f"{len(folders)} folder(s). Give one for each, in order."
            )
        networks = []
        for part, folder in zip(self.networks, folders, strict=True):
            size, prompt = map(part.record.preprocessing.get, ("size", "prompt"))
            networks.append(part.found_at(Backbone(os.fspath(folder), None, size, prompt)))
        return replace(self, networks=networks)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray | None]]:
        """What a saved model holds beside :attr:`weights`: a part of its header, and arrays."""
        networks = [asdict(part.record) for part in self.networks]
        header = {
            "networks": networks,
            "tuned": self.weights is not None,
            "reads_all": self.reads_all,
        }
        arrays = {"names": self.names, "name_means": self.name_means}
        return header, arrays | (vars(self.words) if self.words else {})

    @classmethod
    def restored(cls, header: dict, arrays: dict[str, np.ndarray], weights: bytes | None) -> Self:
        """The inverse of :meth:`stored`. In format 2 the header is the one network's record."""
        records = header.get("networks", [{k: v for k, v in header.items() if k != "tuned"}])
        networks = [_Pretrained(Record(**record), weights) for record in records]
        found = None
        if "ngrams" in arrays:
            found = Words(arrays["ngrams"], arrays["idf"], arrays["directions"])
        names = arrays.get("names"), arrays.get("name_means")
        return cls(networks, bool(found), found, *names, reads_all=header.get("reads_all", False))


def _copies(blocks: list[np.ndarray]) -> np.ndarray:
    """A fit weighs all columns alike, so a narrow encoder is repeated to match the widest."""
    widths = np.array([block.shape[1] for block in blocks])
    return np.round(widths.max() / widths).astype(int)


def _joined(blocks: list[np.ndarray]) -> np.ndarray:
    repeated = [x for x, n in zip(blocks, _copies(blocks), strict=True) for _ in range(n)]
    return np.hstack(repeated) if len(blocks) > 1 else blocks[0]


def raw_items(X: object) -> list[object]:
    """The texts or paths in a list, an array, a series or a table of one column."""
    if (items := listed(X)) is None:
        raise ValueError(
            "With an encoder, X must be a list or one column of texts or of photographs' paths, "
            "even if there is only one: [text], or sorted(folder.glob('*.jpg')). For features, "
            "leave encoder out."
        )
    if not items:
        raise ValueError("X is empty. Give at least one text or photograph.")
    return items


def checked_descriptions(descriptions: object, labels: Sequence[str]) -> dict[str, str]:
    """The descriptions by label, from a dictionary or a series, or a list in the labels' order."""
    if descriptions is None:
        return {}
    if isinstance(descriptions, list | tuple | np.ndarray) and len(descriptions) == len(labels):
        descriptions = dict(zip(labels, descriptions, strict=True))
    if not hasattr(descriptions, "items"):
        raise ValueError("descriptions must map labels to phrases, or list one for each label.")
    phrases = dict(descriptions.items())
    found = places(list(map(str, phrases)), labels, "descriptions", "See label_names.")
    for label, phrase in phrases.items():
        if not isinstance(phrase, str) or not phrase.strip():
            raise ValueError(f"descriptions[{label!r}] is {phrase!r}. Write one, or leave it out.")
    return {labels[j]: phrase for j, phrase in zip(found, phrases.values(), strict=True)}
