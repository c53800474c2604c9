"""``LabelRanker(encoder=...)``, with tiny encoders that are built here."""

import functools
import json
import pickle
import shutil
import subprocess
import sys
import zipfile

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import safetensors.numpy
import scipy.special
import torch
from PIL import Image
from sklearn.base import clone
from torch.nn.attention import SDPBackend, sdpa_kernel

import pro_companion as pc
from pro_companion.encoders import backbones, pretrained, store
from pro_companion.encoders.words import Words
from pro_companion.estimators.encoding import Encoding
from tests.emulation import paused
from tests.encoders import tiny
from tests.encoders.tiny import LABELS

Y = tiny.truth(80)
TEXTS = tiny.texts(Y)
ANSWERS = pc.Feedback.from_answers(Y.astype(float), label_names=LABELS)
QUICK = {"kernel": "linear", "l2": 0.1, "random_state": 0, "device": "cpu"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRO_COMPANION_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """The emulated GPU has no fused attention, and no network may stay behind on it."""
    with sdpa_kernel(SDPBackend.MATH):
        yield request.param
    pretrained._load.cache_clear()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return tiny.text_model(tmp_path_factory.mktemp("reader"))


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    """The folder of each kind of encoder of photographs, built once."""
    return functools.cache(lambda kind: tiny.photo_model(tmp_path_factory.mktemp(kind), kind))


@pytest.fixture
def siglip(seeing):
    return seeing("siglip")


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return tiny.photographs(tmp_path_factory.mktemp("photographs"), Y)


@pytest.fixture
def decoded(monkeypatch):
    """The photographs that have been decoded."""
    seen = []
    decode_all = backbones.decode_all
    monkeypatch.setattr(
        backbones, "decode_all", lambda p, size: seen.extend(p) or decode_all(p, size)
    )
    return seen


def reloaded(model, folder, **options):
    model.save(folder / "model.npz")
    pretrained._load.cache_clear()
    return pc.load_model(folder / "model.npz", **options)


def test_texts_are_ranked_and_asked_about_before_any_answer(reader, tmp_path):
    model = pc.LabelRanker(encoder=reader, label_names=LABELS, **QUICK).fit(TEXTS)
    assert pc.metrics.ranking_loss(Y, model.decision_function(TEXTS)) < 0.1
    assert reloaded(model, tmp_path).rank_labels(["the blue sky"], 1) == [["blue"]]
    assert len(model.next_questions(TEXTS, n=7)) == 7


def test_words_need_no_answer_no_library_and_no_cache(tmp_path, cache):
    model = pc.LabelRanker(encoder="words", label_names=LABELS, **QUICK).fit(TEXTS[:12])
    assert pc.metrics.ranking_loss(Y, model.decision_function(TEXTS)) < 0.05
    model.fit(TEXTS, ANSWERS).save(tmp_path / "model.npz")
    assert b"blood" not in (tmp_path / "model.npz").read_bytes()
    script = """
import sys, pro_companion as pc
print(pc.load_model(sys.argv[1]).decision_function(["Greenish things"])[0].tolist())
assert not {"transformers", "sentence_transformers", "huggingface_hub"} & sys.modules.keys()
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.npz"])
    scores = model.decision_function(["Greenish things"])[0]
    assert json.loads(printed) == pytest.approx(scores, abs=1e-4)
    assert scores.argmax() == 1 and not cache.exists()


def test_a_list_joins_features_at_equal_weight_and_averages_name_scores(reader):
    def encoded(encoder):
        encoding = Encoding.open(encoder, LABELS)
        features = encoding.fit(TEXTS, torch.device("cpu"))
        scores = encoding.name_scores(features)
        return features.to_numpy(), (scores - scores.mean(0)) / scores.var(0).mean() ** 0.5

    (meaning, first), (spelling, second), (both, joint) = map(
        encoded, [reader, "words", [reader, "words"]]
    )
    np.testing.assert_array_equal(spelling, Words.fit(TEXTS, LABELS)(TEXTS))
    np.testing.assert_array_equal(both, np.hstack([*[meaning] * (384 // 32), spelling]))
    average = first + second / 2
    np.testing.assert_allclose(joint, average / average.std(), atol=1e-4)


def test_a_list_is_saved_copied_and_moved(reader, tmp_path):
    folder = shutil.copytree(reader, tmp_path / "mine")
    model = pc.LabelRanker(encoder=["words", folder], **QUICK).fit(TEXTS, ANSWERS)
    loaded = reloaded(model, tmp_path)
    copies = [loaded, clone(loaded).fit(TEXTS, ANSWERS), pickle.loads(pickle.dumps(model))]
    copies += [reloaded(model, tmp_path, encoder=at) for at in (reader, ["words", reader])]
    for copy in copies:
        np.testing.assert_allclose(copy.predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-4)
    assert [record.name for record in loaded.encoder_] == [str(folder.resolve()), "words"]
    with pytest.raises(ValueError, match=r"has 1 pretrained.*2 folder"):
        reloaded(model, tmp_path, encoder=[reader, reader])


def test_in_a_list_of_photograph_encoders_those_that_read_score_the_names(seeing, paths):
    siglip, blind = seeing("siglip"), seeing("vit")
    alone, joined = (Encoding.open(one, LABELS) for one in (siglip, [blind, siglip]))
    scores = [one.name_scores(one.fit(paths, torch.device("cpu"))) for one in (alone, joined)]
    np.testing.assert_allclose(*scores, atol=1e-6)
    for encoder, message in [
        ([siglip, "words"], "all read texts, or all photographs"),
        ([], "must list some"),
        ([blind, siglip], "and only one"),
        (pc.Backbone(siglip, prompt="query: "), "takes no prompt"),
    ]:
        with pytest.raises(ValueError, match=message):
            pc.LabelRanker(encoder=encoder, finetune=True).fit(paths, ANSWERS)


def test_texts_may_be_in_an_arrow_array():
    model = pc.LabelRanker(encoder="words", **QUICK).fit(pa.array(TEXTS), ANSWERS)
    for X in (pa.chunked_array([TEXTS[:9], TEXTS[9:]]), pa.table({"text": TEXTS})):
        np.testing.assert_array_equal(model.decision_function(X), model.decision_function(TEXTS))
    X = datasets.Dataset.from_dict({"text": TEXTS})
    np.testing.assert_array_equal(model.decision_function(X), model.decision_function(TEXTS))


def test_a_blank_text_gets_the_labels_frequencies(reader):
    model = pc.LabelRanker(encoder=[reader, "words"], **QUICK).fit(TEXTS, ANSWERS)
    p = model.predict_proba(pd.Series([" ", "red", None]))
    np.testing.assert_allclose(p[::2], [Y.mean(0)] * 2, atol=0.05)
    np.testing.assert_allclose(p[1:2], model.predict_proba(["red"]), atol=1e-5)


def test_the_coefficients_include_the_names_scores(reader):
    model = pc.LabelRanker(encoder=reader, **QUICK).fit(TEXTS, ANSWERS)
    z = model._encoding.features(TEXTS, torch.device("cpu")) @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(scipy.special.ndtr(z), model.predict_proba(TEXTS), atol=1e-3)


def test_a_prompt_is_read_before_each_text_and_is_saved(reader, tmp_path):
    cpu = torch.device("cpu")
    plain = Encoding.open(reader)
    plain.fit(TEXTS, cpu)  # What this caches must not be served with a prompt.
    model = pc.LabelRanker(encoder=pc.Backbone(reader, prompt="sky "), **QUICK).fit(TEXTS, ANSWERS)
    written_out = plain.features([f"sky {text}" for text in TEXTS], cpu)
    for loaded in (reloaded(model, tmp_path), reloaded(model, tmp_path, encoder=reader)):
        np.testing.assert_allclose(loaded._encoding.features(TEXTS, cpu), written_out, atol=1e-5)
        assert loaded.encoder.prompt == "sky "


@pytest.mark.filterwarnings("error::UserWarning")
def test_all_of_a_long_text_counts(reader, tmp_path):
    model = pc.LabelRanker(encoder=reader, **QUICK).fit(TEXTS, ANSWERS)
    texts = ["a thing " * 20 + f"{label} " * 40 for label in LABELS]  # 32 tokens fit.
    assert reloaded(model, tmp_path).rank_labels(texts, 1) == [[label] for label in LABELS]
    assert np.isfinite(model.decision_function(["red," * 200, "red" + " " * 200 + "x"])).all()
    model._encoding.reads_all = False  # As in format 3.
    assert np.ptp(reloaded(model, tmp_path).decision_function(texts), axis=0).max() < 1e-4


@pytest.mark.filterwarnings("error::UserWarning")
def test_prediction_stores_nothing_unless_asked_and_needs_no_cache(reader, cache, monkeypatch):
    model = pc.LabelRanker(encoder=reader, **QUICK).fit(TEXTS[:60], ANSWERS[:60])
    (file,) = cache.rglob("*.sqlite")
    before = file.read_bytes()
    scores = model.decision_function(TEXTS)
    model.next_questions(TEXTS, n=5)
    assert file.read_bytes() == before
    for missing in (cache / "missing", file / "impossible"):
        with monkeypatch.context() as patch:
            patch.setenv("PRO_COMPANION_CACHE", str(missing))
            np.testing.assert_allclose(model.decision_function(TEXTS), scores, atol=1e-3)
        assert not missing.exists()
    monkeypatch.setenv("PRO_COMPANION_CACHE_PREDICTIONS", "1")
    model.predict(TEXTS)
    assert file.read_bytes() != before


def test_descriptions_take_the_place_of_names(reader, tmp_path):
    descriptions = {"first": "red", "second": "green", "third": "blue"}
    model = pc.LabelRanker(encoder=reader, descriptions=descriptions, **QUICK).fit(TEXTS)
    loaded = reloaded(model, tmp_path)
    assert loaded.rank_labels(["green", "blue"], 1) == [["second"], ["third"]]
    assert loaded.descriptions == descriptions
    with pytest.raises(ValueError, match="descriptions: 'gren' is not among"):
        model.set_params(descriptions={"gren": "leaf"}).fit(TEXTS, ANSWERS)


def test_misleading_names_are_outweighed_by_answers(reader):
    wrong = {"red": "green", "green": "blue", "blue": "red"}
    model = pc.LabelRanker(encoder=reader, descriptions=wrong, **QUICK).fit(
        TEXTS[:60], ANSWERS[:60]
    )
    assert pc.metrics.ranking_loss(Y[60:], model.decision_function(TEXTS[60:])) < 0.1


def test_an_encoder_gives_what_its_library_does(reader):
    import sentence_transformers

    library = sentence_transformers.SentenceTransformer(str(reader), device="cpu")
    X = library.encode(TEXTS, normalize_embeddings=True)
    H = X @ library.encode(LABELS, normalize_embeddings=True).T
    H -= H.sum(1, keepdims=True) / (len(LABELS) + 1)
    by_hand = pc.LabelRanker(**QUICK).fit(X, ANSWERS, H).predict_proba(X, base_scores=H)
    model = pc.LabelRanker(encoder=reader, **QUICK).fit(TEXTS, ANSWERS)
    np.testing.assert_allclose(model.predict_proba(TEXTS), by_hand, atol=0.02)


def test_the_users_base_scores_take_the_place_of_the_names(reader, tmp_path):
    model = pc.LabelRanker(encoder=reader, label_names=LABELS, **QUICK)
    loaded = reloaded(model.fit(TEXTS, base_scores=~Y * 1.0), tmp_path)
    assert pc.metrics.ranking_loss(~Y, loaded.decision_function(TEXTS, base_scores=~Y * 1.0)) == 0
    with pytest.raises(ValueError, match="fitted with base_scores"):
        loaded.predict(TEXTS)
    with pytest.raises(ValueError, match="fitted without base_scores"):
        model.fit(TEXTS).predict(TEXTS, base_scores=Y)


def test_ids_go_round_the_loop(reader):
    texts = pd.Series(TEXTS, [f"t{row}" for row in range(len(Y))])
    model = pc.LabelRanker(encoder=reader, label_names=LABELS, **QUICK).fit(texts)
    asked = model.next_questions(texts, n=90)
    said = [
        label in texts[item].split() for item, label in zip(asked["item"], asked.label, strict=True)
    ]
    feedback = pc.read_feedback(asked.assign(answer=said))
    model.fit(texts[::-1], feedback)
    assert pc.metrics.ranking_loss(Y, model.decision_function(texts)) < 0.05
    assert asked.merge(model.next_questions(texts, feedback, n=1000), on=["text", "label"]).empty


@pytest.mark.parametrize("kind", ["siglip", "clip", "dinov2", "vit", "timm"])
def test_a_saved_model_takes_photographs(kind, seeing, paths, tmp_path, cache):
    folder = seeing(kind)
    model = pc.LabelRanker(encoder=folder, **QUICK).fit(paths[:60], ANSWERS[:60])
    scores = model.decision_function(paths[60:])
    assert pc.metrics.ranking_loss(Y[60:], scores) < 0.1
    shutil.rmtree(cache)
    loaded = reloaded(model, tmp_path)
    np.testing.assert_allclose(loaded.decision_function(paths[60:]), scores, atol=1e-3)
    assert loaded.encoder_ == model.encoder_
    assert loaded.encoder_.name == str(folder.resolve())


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_name_scores_are_the_models_own_cosines_less_their_shared_part(kind, seeing, paths):
    import transformers

    folder = seeing(kind)
    pixels = np.stack([np.asarray(Image.open(path)) for path in paths]) / 255
    images = torch.tensor((pixels - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]).permute(0, 3, 1, 2)
    phrases = [f"a photo of a {label}" for label in LABELS]
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(
        phrases, padding="max_length", max_length=8, return_tensors="pt"
    )
    output = transformers.AutoModel.from_pretrained(folder)(tokens["input_ids"], images.float())
    encoding = Encoding.open(folder, LABELS)
    ours = encoding.name_scores(encoding.fit(paths, torch.device("cpu")))
    cosines = (output.image_embeds @ output.text_embeds.T).detach()
    cosines = cosines - cosines.sum(1, keepdim=True) / (len(LABELS) + 1)
    np.testing.assert_allclose(ours, cosines - cosines.sum(0) / sum(Y.shape), atol=1e-5)


def test_a_backbones_size_and_weights_are_remembered(paths, tmp_path):
    from torchvision.models import squeezenet1_1

    torch.save(squeezenet1_1().state_dict(), tmp_path / "own.pth")
    backbone = pc.Backbone("squeezenet1_1", tmp_path / "own.pth", size=32)
    model = pc.LabelRanker(encoder=backbone, **QUICK).fit(paths, ANSWERS)
    loaded = reloaded(model, tmp_path)
    assert loaded.encoder_.preprocessing["size"] == 32
    assert (loaded.predict(paths) == model.predict(paths)).all()
    torch.save(squeezenet1_1().state_dict(), tmp_path / "own.pth")
    with pytest.raises(OSError, match="has changed since"):
        reloaded(model, tmp_path).predict(paths)


def test_a_model_with_an_encoder_is_cloned_and_pickled(reader, device):
    model = pc.LabelRanker(encoder=str(reader), **QUICK).set_params(device=device)
    scores = clone(model).fit(TEXTS, ANSWERS).decision_function(TEXTS)
    copy = pickle.loads(pickle.dumps(model.fit(TEXTS, ANSWERS)))
    np.testing.assert_allclose(copy.decision_function(TEXTS), scores, atol=1e-3)


def test_no_photograph_is_encoded_twice(siglip, paths, decoded):
    model = pc.LabelRanker(encoder=siglip, **QUICK).fit(paths[10:], ANSWERS[10:])
    scores = model.fit(paths, ANSWERS).decision_function(paths)
    assert model.decision_function(paths[::-3]) == pytest.approx(scores[::-3], abs=1e-4)
    assert sorted(decoded) == paths


def test_a_corrupt_photograph_is_named_and_finished_work_is_kept(siglip, paths, tmp_path, decoded):
    broken = tmp_path / "broken.png"
    broken.write_bytes(paths[0].read_bytes()[:100])
    model = pc.LabelRanker(encoder=siglip, **QUICK).fit(paths[:10], ANSWERS[:10])
    before = model.decision_function(paths[:10])
    with pytest.raises(OSError, match=r"broken\.png is unreadable.*leave it out"):
        model.fit([*paths[:-1], broken], ANSWERS)
    assert (model.decision_function(paths[:10]) == before).all()
    decoded.clear()
    model.fit(paths, ANSWERS)
    assert 0 < len(decoded) < store.BATCH


def test_a_damaged_cache_is_made_again(siglip, paths, cache):
    model = pc.LabelRanker(encoder=siglip, **QUICK).fit(paths, ANSWERS)
    scores = model.decision_function(paths)
    file = max(cache.rglob("*.sqlite"), key=lambda file: file.stat().st_size)
    row = model._encoding.features(paths[:1], torch.device("cpu")).to_numpy().tobytes()
    file.write_bytes(file.read_bytes().replace(row, bytes(len(row))))
    np.testing.assert_allclose(model.decision_function(paths), scores, atol=1e-3)
    file.write_bytes(b"rubbish" * 100)
    with pytest.warns(UserWarning, match="is damaged"):
        np.testing.assert_allclose(model.decision_function(paths), scores, atol=1e-3)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["red", " \n", "blue"], r"X\[1\] is an empty text"),
        (pd.Series(["red", "green", None]), r"X\[2\] is (None|nan), but this encoder reads texts"),
        ("red", "even if there is only one"),
        (iter(["red"]), "must be a list"),
        ([], "X is empty"),
        (np.zeros((3, 32)), "leave encoder out"),
    ],
)
def test_bad_texts_are_named(reader, X, message):
    for encoder in (reader, "words"):
        with pytest.raises(ValueError, match=message):
            pc.LabelRanker(encoder=encoder, label_names=LABELS, **QUICK).fit(X)


def test_what_is_lacking_is_said(reader, seeing, paths):
    with pytest.raises(ValueError, match="name an encoder"):
        pc.LabelRanker().fit(TEXTS, ANSWERS)
    with pytest.raises(ValueError, match="Give label_names"):
        pc.LabelRanker(encoder=reader).fit(TEXTS)
    with pytest.raises(ValueError, match="Only an encoder of photographs"):
        pc.LabelRanker(encoder=reader, finetune=True).fit(TEXTS, ANSWERS)
    with pytest.raises(OSError, match="starts with its owner"):
        pc.LabelRanker(encoder="all-MiniLM-L6-v2").fit(TEXTS, ANSWERS)
    blind = pc.LabelRanker(encoder=seeing("dinov2"), label_names=LABELS)
    with pytest.raises(ValueError, match="holds no answer"):
        blind.fit(paths)
    with pytest.raises(ValueError, match="reads no text"):
        blind.set_params(descriptions={"red": "blood"}).fit(paths, ANSWERS)


def test_a_missing_extra_is_named(reader, siglip, paths, monkeypatch):
    pretrained._load.cache_clear()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"pro-companion\[text\]"):
        pc.LabelRanker(encoder=reader).fit(TEXTS, ANSWERS)
    with pytest.raises(ImportError, match=r"pro-companion\[photos\]"):
        pc.LabelRanker(encoder=siglip).fit(paths, ANSWERS)


def test_a_saved_model_asks_the_hub_for_its_own_revision(reader, tmp_path, monkeypatch):
    asked = []

    def download(name, revision, allow_patterns):
        asked.append((name, revision))
        if name != "someone/reader":
            raise ConnectionError("no route")
        return shutil.copytree(reader, tmp_path / "abc123", dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    model = pc.LabelRanker(encoder="someone/reader", **QUICK).fit(TEXTS, ANSWERS)
    reloaded(model, tmp_path).predict(TEXTS)
    assert asked == [("someone/reader", None), ("someone/reader", "abc123")]
    with pytest.raises(OSError, match=r"someone/else .* could not be fetched.*offline.*no route"):
        model.set_params(encoder="someone/else").fit(TEXTS, ANSWERS)


def test_a_changed_or_moved_encoder_is_noticed(reader, tmp_path):
    folder = shutil.copytree(reader, tmp_path / "mine")
    model = pc.LabelRanker(encoder=folder, **QUICK).fit(TEXTS, ANSWERS)
    (folder / "README.md").write_text("Notes change nothing.")
    reloaded(model, tmp_path).predict(TEXTS)
    shutil.rmtree(folder)
    with pytest.raises(OSError, match=r"is missing.*load_model\(path, encoder=folder\)"):
        reloaded(model, tmp_path).predict(TEXTS)
    tiny.text_model(folder, seed=1)
    with pytest.raises(OSError, match=r"has changed since.*fit again"):
        reloaded(model, tmp_path).predict(TEXTS)
    found = reloaded(model, tmp_path, encoder=reader)
    assert (found.predict(TEXTS) == model.predict(TEXTS)).all()


@pytest.mark.parametrize("file", ["modules.json", "config.json"])
def test_an_encoders_own_code_is_never_run(reader, tmp_path, file):
    folder = shutil.copytree(reader, tmp_path / "custom")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: ...\n")
    settings = json.loads((folder / file).read_text())
    if file == "modules.json":
        settings[0]["type"] = "own.Own"
    else:
        settings["model_type"] = "own"
        settings["auto_map"] = {"AutoConfig": "own.Own", "AutoModel": "own.Own"}
    (folder / file).write_text(json.dumps(settings))
    with pytest.raises(OSError, match="code of its own"):
        pc.LabelRanker(encoder=folder).fit(TEXTS, ANSWERS)
    assert not (tmp_path / "ran").exists()


def test_fine_tuning_keeps_its_best_epoch_and_saves_it(siglip, paths, tmp_path, cache, device):
    plan = pc.FineTuning(epochs=6, lr=0.001, batch_size=16, held_out=0.25, depth=1)
    weak = QUICK | {"l2": 100, "max_iter": 2, "device": device}
    frozen = pc.LabelRanker(encoder=siglip, **weak).fit(paths, ANSWERS)
    before = frozen.decision_function(paths)
    model = clone(frozen).set_params(finetune=plan).fit(paths, ANSWERS)
    assert min(model.held_out_loss_) < model.held_out_loss_[0]

    shutil.rmtree(cache)
    loaded = reloaded(model, tmp_path)
    _, held = plan.split(ANSWERS, np.random.default_rng(0))
    scores = torch.from_numpy(loaded.decision_function([paths[row] for row in held]))
    loss = pc.FeedbackLoss(ANSWERS[held], loaded)(scores).item()
    assert loss == pytest.approx(min(model.held_out_loss_), rel=0.01)
    assert loaded.finetune == plan
    with zipfile.ZipFile(tmp_path / "model.npz") as archive:
        assert safetensors.numpy.load(archive.read("encoder.safetensors"))
    np.testing.assert_allclose(frozen.decision_function(paths), before, atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_fine_tuning_in_bf16_follows_that_in_float32(siglip, paths, device):
    plan = pc.FineTuning(epochs=4, lr=0.002, batch_size=8, held_out=0.25, depth=1, patience=4)
    model = pc.LabelRanker(encoder=siglip, finetune=plan, **QUICK | {"l2": 100, "max_iter": 2})
    on_gpu = model.set_params(device=device).fit(paths, ANSWERS).held_out_loss_
    with paused():
        on_cpu = model.set_params(device="cpu").fit(paths, ANSWERS).held_out_loss_
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.05)


@pytest.mark.parametrize("dropout", [-0.1, 1])
def test_an_impossible_dropout_is_refused(dropout):
    with pytest.raises(ValueError, match="dropout"):
        pc.FineTuning(dropout=dropout)


def test_fine_tuning_that_does_not_help_leaves_the_frozen_fit(siglip, paths):
    frozen = pc.LabelRanker(encoder=siglip, **QUICK).fit(paths, ANSWERS, base_scores=Y * 0.0)
    model = clone(frozen).set_params(finetune=pc.FineTuning(lr=0.3, patience=1))
    model.fit(paths, ANSWERS, base_scores=Y * 0.0)
    assert len(model.held_out_loss_) == 2
    scores = [m.decision_function(paths, base_scores=Y * 0.0) for m in (model, frozen)]
    np.testing.assert_allclose(*scores)


def fitted(name, labels, X):
    try:
        return pc.LabelRanker(encoder=name, label_names=labels).fit(X)
    except (ImportError, OSError) as error:
        if isinstance(error, OSError) and "could not be fetched" not in str(error):
            raise
        pytest.skip(f"{name} cannot be had here: {error}")


def test_a_real_encoder_of_texts_knows_the_names(tmp_path):
    texts = ["The striker scored twice.", "Simmer the onions in butter.", "Shares fell sharply."]
    labels = ["sport", "cooking", "finance"]
    model = fitted("sentence-transformers/all-MiniLM-L6-v2", labels, texts)
    assert reloaded(model, tmp_path).rank_labels(texts, 1) == [[label] for label in labels]
    assert len(model.encoder_.revision) == 40


def test_a_real_encoder_of_photographs_knows_the_names():
    from sklearn.datasets import load_sample_images

    paths = load_sample_images().filenames
    model = fitted("google/siglip-base-patch16-224", ["flower", "pagoda"], paths)
    assert model.rank_labels(paths, 1) == [["pagoda"], ["flower"]]


def test_a_callers_autocast_never_reaches_the_cache(reader):
    encoding = Encoding.open(reader)
    plain = encoding.features(TEXTS, torch.device("cpu"))
    with torch.autocast("cpu", torch.bfloat16):
        encoding.fit(TEXTS, torch.device("cpu"))
    assert encoding.features(TEXTS, torch.device("cpu")).equals(plain)
