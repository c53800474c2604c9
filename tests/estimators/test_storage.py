import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pro_companion as pc

NAMES = ["=sky", 'a "b"', "雪", "x,y", "007"]


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_a_loaded_model_is_the_saved_one(case, world, kernel, tmp_path):
    model, weak = case
    X = pd.DataFrame(world.X, columns=list("wxyz"))
    model.set_params(kernel=kernel, label_names=np.array(NAMES), top_k=np.int64(2))
    model.set_params(random_state=np.random.default_rng(0)).fit(X, weak).save(tmp_path / "m")
    loaded = pc.load_model(tmp_path / "m")
    assert type(loaded) is type(model) and [p.name for p in tmp_path.iterdir()] == ["m"]
    assert (loaded.decision_function(X) == model.decision_function(X)).all()
    assert (loaded.predict(X) == model.predict(X)).all()
    assert loaded.label_names_ == NAMES and loaded.kernel_ == kernel
    assert loaded.score(X, weak) == model.score(X, weak)
    assert list(loaded.feature_names_in_) == list("wxyz")


def test_a_prior_given_by_name_survives(world, tmp_path):
    prior = pd.Series([0.5, 0.4, 0.4, 0.3, 0.2], NAMES)[::-1]
    model = pc.PURanker(prior=prior, label_names=NAMES, kernel="linear").fit(world.X, world.tags)
    model.save(tmp_path / "m")
    loaded = pc.load_model(tmp_path / "m")
    assert loaded.score(world.X, world.tags) == model.score(world.X, world.tags)


@pytest.fixture(scope="module")
def saved(world, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    pc.PRORanker(kernel="linear", l2=1).fit(world.X, world.pairs).save(path)
    return path


def rewritten(saved, path, write=np.savez, **changes):
    with np.load(saved) as arrays:
        write(path, **(dict(arrays) | changes))
    return path


def test_other_files_are_refused(saved, tmp_path):
    path, header = tmp_path / "other.npz", json.dumps({"format": 99}).encode()
    for changes, message in [
        ({"header": np.frombuffer(header, np.uint8)}, "format 99.*Upgrade"),
        ({"bias": np.array([{}], object)}, "damaged"),
        ({"bias": np.zeros(3)}, "damaged"),
        ({"bias": np.full(5, np.nan)}, "finite"),
        ({"write": np.savez_compressed}, "compressed"),
    ]:
        with pytest.raises(ValueError, match=message):
            pc.load_model(rewritten(saved, path, **changes))


@settings(max_examples=60, deadline=None)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_gives_an_error_or_the_same_model(saved, world, where, mask):
    data, path = bytearray(saved.read_bytes()), saved.with_name("damaged.npz")
    at = int(where * len(data))
    data[at] ^= mask
    path.write_bytes(data if mask else data[:at])
    try:
        found = pc.load_model(path).decision_function(world.X)
    except ValueError as error:
        assert "damaged.npz" in str(error)
    else:
        assert (found == pc.load_model(saved).decision_function(world.X)).all()


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    before, model = saved.read_bytes(), pc.load_model(saved)

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before


@pytest.mark.parametrize("name", ["pro-gaussian", "pro-named", "pu-linear"])
def test_a_file_of_format_1_opens_whole_and_saves_again(name, tmp_path):
    folder = Path(__file__).with_name("version-1")  # Written by commit 613693c.
    stored = json.loads((folder / "expected.json").read_text())
    X, expected = pd.DataFrame(stored["X"], columns=list("abc")), stored[name]
    scores, predicted = expected.pop("scores"), expected.pop("predict")
    pc.load_model(folder / f"{name}.npz").save(tmp_path / "again.npz")
    for path in (folder / f"{name}.npz", tmp_path / "again.npz"):
        model = pc.load_model(path)
        np.testing.assert_allclose(model.decision_function(X), scores, rtol=1e-5, atol=1e-5)
        assert model.predict(X).tolist() == predicted
        assert {key: np.asarray(getattr(model, key)).tolist() for key in expected} == expected
