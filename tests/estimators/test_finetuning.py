import numpy as np
import pytest
import torch
from scipy.special import logit, ndtr

import pro_companion as pc
from pro_companion._support.files import cache_folder
from pro_companion.encoders.backbones import Backbone
from pro_companion.estimators import finetuning
from pro_companion.training import finetune
from tests import layouts
from tests.emulation import operators
from tests.emulation.state import tensors


@pytest.fixture
def photos(tmp_path, monkeypatch):
    layouts.small_backbones(monkeypatch)
    return layouts.pictures(layouts.folders(tmp_path, monkeypatch), 40)


def fit(photos, device="cpu", **options):
    plan = pc.FineTuning(epochs=4, lr=0.01, batch_size=10, held_out=0.25, patience=4)
    encoder = Backbone("resnet18", size=14)
    model = pc.LabelRanker(encoder=encoder, finetune=plan, l2=100, device=device, random_state=0)
    return model.set_params(**options).fit(photos.paths, pc.Feedback.from_answers(photos.Y))


@pytest.fixture
def taken(photos, monkeypatch):
    """The steps since a fit was interrupted in the first step of its last epoch."""
    steps, step = [], finetune.Training.step

    def interrupted_once(*arguments):
        steps.append(step(*arguments))
        if len(steps) == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(finetune, "CHECKPOINT_EVERY", 0)
    monkeypatch.setattr(finetune.Training, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit(photos)
    return lambda: len(steps) - 10


def test_an_interrupted_fit_resumes_to_the_same_model(photos, taken):
    resumed = fit(photos)
    assert taken() == 3 and not list(cache_folder().rglob("*.pt"))
    whole = fit(photos)
    assert np.argmin(whole.held_out_loss_) > 0
    assert resumed.held_out_loss_ == whole.held_out_loss_
    np.testing.assert_array_equal(*(m.decision_function(photos.paths) for m in (resumed, whole)))


def test_it_resumes_though_the_scorer_differs_by_rounding_as_on_a_gpu(photos, taken, monkeypatch):
    buffer = finetuning._buffer
    monkeypatch.setattr(finetuning, "_buffer", lambda values: buffer(values * (1 + 1e-5)))
    fit(photos)
    assert taken() == 3


def test_other_settings_or_answers_start_afresh(photos, taken):
    fit(photos, l2=50)
    photos.Y[0] = 1 - photos.Y[0]
    fit(photos)
    assert taken() == 2 * 12


def test_the_network_needs_no_float64_which_apples_gpus_lack(photos, emulated, monkeypatch):
    types, compute = set(), operators.compute

    def noting(call):
        types.update(tensor.dtype for tensor in tensors(*call.args))
        return compute(call)

    monkeypatch.setattr(operators, "compute", noting)
    monkeypatch.setattr(finetune, "network_device", lambda device: torch.device("cuda"))
    fit(photos)
    assert torch.float32 in types and torch.float64 not in types


def test_base_scores_are_added_before_the_link():
    class Probit:
        base_weight = np.array([2.0, 0.5])

        def log_odds(self, z):
            return torch.special.ndtr(z).logit()

    base = np.array([[0.1, 0.2], [0.3, -1.0]])
    loss = finetuning.Part([], lambda scores, rows: scores, base).loss_of_sums(Probit())
    found = loss(torch.tensor([[0.5, 0.0]]), torch.tensor([1]))
    np.testing.assert_allclose(found, logit(ndtr([[1.1, -0.5]])), rtol=1e-5)
