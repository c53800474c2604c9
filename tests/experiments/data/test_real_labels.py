"""The readers of captions and texts, on made-up files in the publishers' layouts."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from pro_companion.experiments.data import brighter, captions, coco, sources, texts
from pro_companion.experiments.data.folder import require
from tests import layouts

NAMES = ["dog", "hot dog", "person", "bench", "teddy bear", "bear", "cat", "unlisted"]


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
        archive.writestr(f"__MACOSX/._{name}", b"\0")  # As in BRIGHTER's own.
    return file.getvalue()


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Two WOMEN eat hot-dogs on benches.", {"person", "hot dog", "bench"}),
        ("A man's  puppy, and a dog\n", {"person", "dog"}),
        ("A teddy bear by a catalogue of human cattle", {"teddy bear"}),
        ("unlisted", {"unlisted"}),
        ("", set()),
    ],
)
def test_a_caption_names_whole_words_and_the_longest_phrase(caption, expected):
    assert set(np.array(NAMES)[captions.named([caption], NAMES)[0]]) == expected


def test_no_word_stands_for_two_labels():
    lines = captions.WORDS.read_text().splitlines()
    words = [word.strip() for line in lines for word in line.replace(":", ",").split(",") if word]
    assert len(lines) == 80 and len(words) == len(set(words))


def test_captions_are_fetched_and_joined_to_the_subset(publisher, tmp_path, monkeypatch):
    folder = tmp_path / "data/coco_photos"
    (folder / "images").mkdir(parents=True)
    files = pd.Index([f"{i:012}.jpg" for i in range(9)], name="file")
    pd.DataFrame({"cat": 1, "dog": 0}, files).to_csv(folder / "labels.csv")
    ids = [int(path.stem) for path in coco.subset()[0].paths]
    said = [(ids[0], "a cat")] * 4 + [(ids[1], "a cat")] + [(ids[1], "a dog")] * 5
    entries = [{"id": n, "image_id": i, "caption": text} for n, (i, text) in enumerate(said)]
    content = zipped(
        "annotations/captions_val2017.json", json.dumps({"annotations": entries[::-1]})
    )
    publisher.serve("downloads/annotations_trainval2017.zip", content)
    assert sources.missing(["coco-captions"]) and not sources.missing(["coco-captions"], True)
    assert captions.captioned()[0].tolist() == [False, True, False, False, False, False]
    assert captions.tags().tolist() == [[[True, False]] + [[False, True]] * 4]


def documents(*relations):
    sentences = [["Alder", "Weir", "."], ["It", "floods"]]
    return json.dumps([{"sents": sentences, "labels": [{"r": r} for r in rs]} for rs in relations])


def test_docred_is_fetched_and_read(publisher):
    contents = [
        gzip.compress(b'{"P2": "river", "P1": "mayor"}'),
        gzip.compress(documents(["P2", "P2"], []).encode()),
        documents(["P1", "P2"]).encode(),
        documents(["P1"]).encode(),
    ]
    for (remote, _), content in zip(sources.SOURCES["docred"].files, contents, strict=True):
        publisher.serve(remote, content)
    assert not sources.missing(["docred"], download=True)
    relations, file, *_ = require("docred")
    assert texts.read_documents(file, relations).texts[0] == "Alder Weir . It floods"
    train, dev, test = texts.docred()
    assert [part.Y.tolist() for part in (train, dev, test)] == [
        [[1, 0], [0, 0]],
        [[1, 1]],
        [[0, 1]],
    ]
    assert train.label_names == ["river", "mayor"] and train.X.shape == (2, 4)


@pytest.mark.parametrize("content", [documents(["P9"]), documents(["P1"])[:-9], "[{}]", "7"])
def test_a_damaged_json_file_is_named(tmp_path, content):
    (tmp_path / "names.json").write_text('{"P1": "mayor"}')
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=r"bad\.json is not a whole DocRED"):
        texts.read_documents(tmp_path / "bad.json", tmp_path / "names.json")
    with pytest.raises(ValueError, match=r"bad\.json is not a whole COCO captions"):
        captions.read_captions(tmp_path / "bad.json")


SPLIT = f"id,text,{','.join(brighter.LABELS)}\n"
SPLIT += 'a,"Grüß dich, @<username> ##URL##",0,0,0,1,0,0\nb,null,1,0,0,0,0,0\n'
RATINGS = """id,text,emotion,annotator,intensity
1,null,Anger,rater2,3
1,null,Anger,rater1,
2,"Grüß dich,\n@jemand\nhttps://example.org/1",Joy,rater1,0
"""


def test_brighter_is_fetched_and_its_ratings_join_the_hidden_texts(publisher):
    contents = [*[SPLIT.encode()] * 3, zipped("ratings.csv", RATINGS)]
    for remote, content in zip(sources.SOURCES["brighter"].files, contents, strict=True):
        publisher.serve(remote, content)
    assert not sources.missing(["brighter"], download=True)
    said, names = brighter.intensities("dev")
    assert names == ["rater1", "rater2"] and np.isfinite(said).sum() == 2
    assert said[0, 0, 3] == 0 and said[1, 1, 0] == 3
    assert brighter.features()[2].Y.argmax(1).tolist() == [3, 0]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("rater2,3", "rater2,4", "row 1: the emotion"),
        ("Joy", "Glee", "row 3: the emotion"),
        ("1,null", "1,nil", "no rating of text 2"),
        ("annotator", "who", "not a whole BRIGHTER file"),
        ("null,1", "null,", "0 or 1, but see b"),
    ],
)
def test_a_fault_in_brighter_is_named(tmp_path, monkeypatch, old, new, fault):
    folder = layouts.folders(tmp_path, monkeypatch)
    *splits, ratings = sources.SOURCES["brighter"].files
    files = dict.fromkeys(splits, SPLIT.replace(old, new).encode())
    files[ratings] = zipped("ratings.csv", RATINGS.replace(old, new))
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(content)
    with pytest.raises(ValueError, match=fault):
        brighter.intensities("train")


def fetched(publisher, name, contents):
    for file, content in zip(sources.SOURCES[name].files, contents, strict=True):
        publisher.serve(file, content.encode())
    return not sources.missing([name], download=True)


def test_nlupp_has_its_domains_intents_and_tests_on_the_last_six_folds(publisher):
    domains = {"pool": "hotels", "pin": "banking", "deny": "general"}
    intents = {name: {"description": f"{name}?", "domain": [d]} for name, d in domains.items()}
    folds = [[{"text": f"no {k}", "intents": ["deny"]}, {"text": "hm"}] for k in range(20)]
    assert fetched(publisher, "hotels", map(json.dumps, [{"intents": intents}, *folds]))
    train, test = texts.nlupp("hotels")
    assert train.label_names == ["pool", "deny"]
    assert len(train.Y) == 28 and test.texts[0] == "no 14"
    assert test.Y[:2].tolist() == [[0, 1], [0, 0]]


def test_goemotions_has_several_labels_a_line(publisher):
    assert fetched(publisher, "goemotions", ["joy\nfear\npride", "süß\t0,2\ta\n", "oh\t1\tb\n"])
    train, test = texts.goemotions()
    assert (train.texts, train.Y.tolist(), test.Y.tolist()) == (["süß"], [[1, 0, 1]], [[0, 1, 0]])
