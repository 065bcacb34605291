import sys

import numpy as np
import pytest
from support.small_models import LABELS, SAMPLES, SCORES, classifier

from neuromachine.api.checking import Reference, accuracy
from neuromachine.errors import InputError


@pytest.mark.parametrize(
    ("output", "labels"),
    [
        (SCORES, LABELS),
        (SCORES, LABELS[:, None].astype(float)),
        (SCORES, np.eye(3)[LABELS]),
        (SCORES[:, :, None, None], LABELS),
        (SCORES.argmax(axis=1), LABELS),
    ],
)
def test_accuracy(output, labels):
    assert accuracy({"y": output}, labels) == {"accuracy": 0.75, "correct": 3, "samples": 4}


@pytest.mark.parametrize(
    ("output", "labels", "message"),
    [
        (SCORES, LABELS[:3], "3 labels for 4 samples"),
        (SCORES, LABELS + 1, "label number 3 is 3, but the classes are 0 to 2"),
        (SCORES[:, :1], LABELS, "a score for each of several classes"),
        (SCORES.argmax(axis=1), LABELS[:1], "1 labels for 4 samples"),
    ],
)
def test_labels_that_do_not_fit(output, labels, message):
    with pytest.raises(InputError, match=message):
        accuracy({"y": output}, labels)


@pytest.mark.parametrize("batch", [1, 2, "n"])
@pytest.mark.parametrize(("error", "absolute"), [(0, 0), (-0.5, 0.5), (np.nan, np.inf)])
def test_a_wrong_value_in_the_last_sample_is_found(batch, error, absolute):
    ours = SCORES.copy()
    ours[-1, -1] += error
    found = Reference(classifier(batch)).differences({"x": SAMPLES}, {"scores": ours})
    assert found["max_difference"] == absolute
    assert found["max_relative_difference"] == absolute / 4


def test_without_onnxruntime_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="pip install onnxruntime"):
        Reference(classifier())
