"""Which runs count as diverged: those that blow up and end useless, and not the noisy or slow."""

import numpy as np
import pytest
from mlxtend.data import iris_data
from support.models import shared_model
from support.small_models import parsed

import neuromachine as nm
from neuromachine.compiler.training.losses import loss_of_constant

X, LABELS = iris_data()


def train(model, **options):
    params = {"layers": (4, 16, 3)} if model == "mlp" else None
    model = model if params else shared_model(model)
    machine = nm.Machine(topology="grid:1x1")
    return machine.train(model, X, LABELS, params=params, mapping="data", **options).result["loss"]


@pytest.mark.parametrize("model", ["mlp", "iris_mlp"])
@pytest.mark.parametrize(
    "options",
    [
        {"rate": 1},
        {"rate": 10},
        {"rate": 1000},
        {"rate": 10, "epochs": 1},
        {"rate": 1000, "shuffle": False},
        {"rate": 0.3, "loss": "squared"},
    ],
    ids=str,
)
def test_a_useless_end_after_a_rise_is_divergence(model, options):
    with pytest.raises(nm.MachineError, match=r"diverged: the loss rose from .* smaller --rate"):
        train(model, **options)


@pytest.mark.parametrize("model", ["mlp", "iris_mlp"])
@pytest.mark.parametrize("options", [{}, {"momentum": 0.9}, {"shuffle": False}], ids=str)
def test_a_noisy_run_that_learns_succeeds(model, options):
    losses = train(model, rate=0.1, **options)
    assert max(losses) > np.log(3) > losses[-1]


def test_a_slow_run_succeeds_though_its_first_batch_is_lucky():
    assert min(train("mlp", rate=1e-7, shuffle=False)) > 2 * np.log(3)


def test_a_few_confident_mistakes_are_not_divergence():
    model = parsed("m (float[n, 2] x) => (y) <float[2, 2] w = {1, 0, 0, 1}> { y = MatMul(x, w) }")
    labels = np.arange(100) % 2
    x = 500 * np.eye(2)[np.r_[labels[:-2], 1 - labels[-2:]]]
    result = nm.Machine(topology="grid:1x1").train(model, x, labels, rate=1e-9, shuffle=False)
    assert result.result["loss"] == pytest.approx([10] * 10, rel=1e-3)


def test_loss_of_the_best_constant_answer():
    classes = np.array([0, 0, 0, 2], np.int32)
    entropy = -0.75 * np.log(0.75) - 0.25 * np.log(0.25)
    for labels in (classes, np.eye(4)[classes]):
        assert loss_of_constant("cross-entropy", labels, 4) == pytest.approx(entropy)
        assert loss_of_constant("squared", labels, 4) == pytest.approx(2 * 0.75 * 0.25 / 4)
