"""Texts as features, through sentence-transformers. See :doc:`/book/project`."""

import copy
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from sklearn.preprocessing import normalize

from .._support.devices import full_precision
from .._support.files import fingerprint
from .sources import EncoderError, Source, library
from .store import remembered


class TextEncoder:
    """Gives each text a vector of length 1."""

    template: str | None = "{}"

    def __init__(self, source: Source, prompt: str | None) -> None:
        for module in source.settings("modules.json"):
            if not module["type"].startswith("sentence_transformers."):
                raise EncoderError(
                    f"The encoder {source.name} needs code of its own ({module['type']}), which "
                    "is never run. Choose another, or encode with it yourself and pass features."
                )
        self.network = library("sentence_transformers", source.name).SentenceTransformer(
            str(source.folder), device="cpu", trust_remote_code=False, local_files_only=True
        )
        self.network.float()
        self.tokenizer = copy.deepcopy(self.network.tokenizer)  # Threads cannot share its settings.
        self.checksum = source.checksum
        self.prompt = prompt
        self.preprocessing = {"inputs": "texts", "max_tokens": self.network.max_seq_length}
        if prompt is not None:
            self.preprocessing["prompt"] = prompt

    def features(
        self, items: Sequence[object], device: torch.device, keep: bool, reads_all: bool = True
    ) -> np.ndarray:
        """Of shape (n, d). New ones are cached if ``keep``.

        A text of more than ``max_tokens`` gets the mean of its pieces, or only its start is read.
        """
        pieces = [self._pieces(text) if reads_all else [text] for text in checked_texts(items)]
        texts = [piece for text in pieces for piece in text]
        order = np.argsort([len(text) for text in texts])  # Like lengths need little padding.
        ordered = [texts[row] for row in order]
        encode = partial(
            self.network.encode,
            prompt=self.prompt,
            device=str(device),
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        keys = list(map(fingerprint, ordered))
        identity = f"{self.checksum} {self.preprocessing}"
        with full_precision(device):
            X = remembered(identity, ordered, keys, encode, keep)[np.argsort(order)]
        if len(texts) == len(pieces):
            return X
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        lengths = np.array([len(text) for text in texts], np.float32)
        return normalize(np.add.reduceat(X * lengths[:, None], starts))

    def embed(self, phrases: Sequence[str], device: torch.device) -> np.ndarray:
        """Phrases that describe labels, in the space of the features."""
        return self.features(phrases, device, keep=True)

    def _pieces(self, text: str) -> list[str]:
        """Halve it, between words if it has any, until each piece fits."""
        limit = self.network.max_seq_length or np.inf
        whole = (self.prompt or "") + text
        is_short = len(text) < 2 or len(whole.encode()) <= limit / 2  # It cannot have more tokens.
        if is_short or len(self.tokenizer.encode(whole, verbose=False)) <= limit:
            return [text]
        gap = re.compile(r"\s").search(text, len(text) // 2, 3 * len(text) // 4)
        cut = gap.start() if gap else len(text) // 2
        halves = text[:cut].strip(), text[cut:].strip()
        return [piece for half in halves if half for piece in self._pieces(half)]


def checked_texts(items: Sequence[object]) -> list[str]:
    """The items, if each is a text that is not blank."""
    for row, item in enumerate(items):
        if not isinstance(item, str):
            raise ValueError(
                f"X[{row}] is {item!r:.60}, but this encoder reads texts. Give that item a text, "
                "or leave it out."
            )
        if not item.strip():
            raise ValueError(f"X[{row}] is an empty text. Fill it in, or leave that item out.")
    # A file read with the wrong encoding can leave halves of characters, which tokenizers refuse.
    return [str(item).encode(errors="replace").decode() for item in items]
