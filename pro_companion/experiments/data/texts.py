"""DocRED, GoEmotions and NLU++. See :doc:`/book/datasets` for who labelled them, and how."""

import json
from typing import NamedTuple

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer
from xopen import xopen

from ...datasets.base import Dataset
from ...datasets.images import Location
from .folder import reading, require

TRAINING_FOLDS = 14  # Of NLU++. The other six test. The publishers cross-validate instead.
VOCABULARY = 5000  # The commonest words. More would slow every fit in proportion.


class Texts(NamedTuple):
    """Texts and their labels, one row a text."""

    texts: list[str]
    Y: np.ndarray
    label_names: list[str]


def tf_idf(train: Texts, *others: Texts) -> list[Dataset]:
    """Each part with tf-idf features. The words and their weights come from ``train`` alone."""
    words = TfidfVectorizer(max_features=VOCABULARY, sublinear_tf=True, dtype=np.float32)
    words.fit(train.texts)
    return [
        Dataset(scipy.sparse.csr_array(words.transform(part.texts)), part.Y, part.label_names)
        for part in (train, *others)
    ]


def read_documents(file: Location, relations: Location) -> Texts:
    """The texts of a JSON file. A text has a label if any of its triples has that relation.

    ``relations`` is ``rel_info.json``, which names the relations in the order of the columns.
    """
    with reading(relations, "DocRED"), xopen(relations, "rb") as opened:
        names = dict(json.load(opened))
    column = {code: j for j, code in enumerate(names)}
    with reading(file, "DocRED"), xopen(file, "rb") as opened:
        documents = json.load(opened)
        Y = np.zeros((len(documents), len(names)), np.int8)
        for y, document in zip(Y, documents, strict=True):
            y[[column[triple["r"]] for triple in document["labels"]]] = 1
        texts = [" ".join(map(" ".join, document["sents"])) for document in documents]
    return Texts(texts, Y, list(names.values()))


def docred() -> list[Dataset]:
    """The training part, whose labels are incomplete, and the revised dev and test parts."""
    relations, *files = require("docred")
    return tf_idf(*(read_documents(file, relations) for file in files))


def goemotions() -> tuple[Texts, Texts]:
    """The training and the test comments. A line has a text, its labels' numbers and an id."""
    emotions, *files = require("goemotions")
    names = emotions.read_text("utf-8").split()
    parts = []
    for file in files:
        with file.open(encoding="utf-8") as lines:
            texts, labels, _ = zip(*(line.split("\t") for line in lines), strict=True)
        Y = np.zeros((len(texts), len(names)), np.int8)
        for y, numbers in zip(Y, labels, strict=True):
            y[[int(number) for number in numbers.split(",")]] = 1
        parts.append(Texts(list(texts), Y, names))
    return parts[0], parts[1]


def nlupp(domain: str) -> tuple[Texts, Texts]:
    """The training and the test messages of ``"banking"`` or ``"hotels"``, with their intents."""
    ontology, *folds = require(domain)
    intents = json.loads(ontology.read_bytes())["intents"]
    names = [name for name in intents if {domain, "general"} & set(intents[name]["domain"])]
    parts = []
    for files in folds[:TRAINING_FOLDS], folds[TRAINING_FOLDS:]:
        messages = [message for file in files for message in json.loads(file.read_bytes())]
        Y = MultiLabelBinarizer(classes=names).fit_transform(m.get("intents", []) for m in messages)
        parts.append(Texts([m["text"] for m in messages], Y.astype("int8"), names))
    return parts[0], parts[1]
