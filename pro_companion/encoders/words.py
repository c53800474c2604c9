"""Texts as character n-grams, with nothing to download. See :doc:`/book/project`."""

import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

NAME = "words"
WIDTH = 384  # Features a text: as many as a small sentence encoder gives.
SAMPLE = 5000  # The most texts from which the n-grams and their directions are learned.
NGRAMS = 2**14  # The most n-grams that are kept. With WIDTH, it bounds a saved model at 13 MB.
LEAST_TEXTS = 3  # An n-gram of fewer is dropped: it may be an account number, and teaches little.
BLOCK = 2000  # Texts counted at a time.

# Saved models depend on these two. Hashing keeps the users' words out of the file.
_WORD = re.compile(rf"[^\s{re.escape(string.punctuation)}]+|\S")
_HASHER = HashingVectorizer(
    analyzer="char_wb", ngram_range=(2, 5), n_features=2**20, alternate_sign=False, norm=None
)


def _counts(texts: Sequence[str]) -> scipy.sparse.csr_array:
    """How often each text holds each n-gram. Each distinct word is cut up only once."""
    words = CountVectorizer(analyzer=_WORD.findall)
    uses = words.fit_transform(unicodedata.normalize("NFKC", text).casefold() for text in texts)
    return scipy.sparse.csr_array(uses @ _HASHER.transform(words.get_feature_names_out()))


def _tf_idf(counts: scipy.sparse.csr_array, idf: np.ndarray) -> scipy.sparse.csr_array:
    weights = counts.astype(np.float32)
    weights.data = (1 + np.log(weights.data)) * idf[weights.indices]
    return normalize(weights)


@dataclass(frozen=True, eq=False)
class Words:
    """The tf-idf of 2 to 5 characters within words, along its leading principal directions."""

    ngrams: np.ndarray
    """The hash of each n-gram that is kept."""
    idf: np.ndarray
    directions: np.ndarray
    """Of shape (n-grams, WIDTH), in half precision."""

    @classmethod
    def fit(cls, texts: Sequence[str], phrases: Sequence[str] = ()) -> Self:
        """Learn from the texts, whatever their order, and make room for the labels' phrases."""
        distinct = sorted(set(texts))
        sample = distinct[:: 1 + (len(distinct) - 1) // SAMPLE]
        counts = _counts([*sample, *phrases])
        ngrams, holders = np.unique(counts.indices, return_counts=True)
        in_phrase = np.isin(ngrams, counts.indices[counts.indptr[len(sample)] :])
        kept = np.lexsort((holders, in_phrase))[-NGRAMS:]
        kept = kept[(holders[kept] >= LEAST_TEXTS) | in_phrase[kept]]
        if not len(kept):
            raise ValueError(
                f"No {LEAST_TEXTS} texts share any letters. Give more, or label_names."
            )
        idf = (1 + np.log((1 + counts.shape[0]) / (1 + holders[kept]))).astype(np.float32)

        # A phrase counts as the texts of an average direction, so a rare label's is not cut off.
        weight = np.ones(counts.shape[0], np.float32)
        weight[len(sample) :] = np.sqrt(len(sample) / (WIDTH + len(phrases)))
        rows = scipy.sparse.diags_array(weight) @ _tf_idf(counts[:, ngrams[kept]], idf)
        _, values, basis = randomized_svd(rows, WIDTH, n_oversamples=0, n_iter=2, random_state=0)
        basis = basis[values > 1e-3 * values[0]]  # Few texts span fewer; the rest is rounding.

        # A fit gives each column the same variance, which would whiten principal components.
        # After a random rotation the columns are alike already, and the spectrum survives.
        noise = np.random.default_rng(0).standard_normal((len(kept), WIDTH), np.float32)
        rotation, _ = scipy.linalg.polar(basis @ noise)
        return cls(ngrams[kept], idf, (basis.T @ rotation).astype(np.float16))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Features of shape (n, WIDTH). N-grams that were not kept are passed over."""
        features = np.empty((len(texts), self.directions.shape[1]), np.float32)
        for start in range(0, len(texts), BLOCK):
            rows = slice(start, start + BLOCK)
            weights = _tf_idf(_counts(texts[rows])[:, self.ngrams], self.idf)
            used = np.flatnonzero(weights.sum(0))  # So that one text need not widen them all.
            features[rows] = weights[:, used] @ self.directions[used].astype(np.float32)
        return features
