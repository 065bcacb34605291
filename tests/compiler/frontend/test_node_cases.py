"""ONNX's own test cases, on the simulated machine, and the table of them in the manual.

To bring the table up to date, run this file with `UPDATE_DOCS=1`.
"""

import os
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from support.lowering import evaluated, lowered, simulated
from support.models import oracle

from neuromachine.compiler.frontend.operators import OPERATORS
from neuromachine.errors import InputError

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[3] / "docs" / "operators.md"
TABLE = re.compile(r"^\| Operator \| Passed .*?\n\n", re.MULTILINE | re.DOTALL)
REASONS = {"type": "has no type for", "random": "it is random"}

# Its expected values divide by positions beyond the padding, which onnxruntime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def arrays(infos, values):
    """A case's tensors by name. Sequences are left out, since their models are refused."""
    plain = (
        onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values
    )
    pairs = zip(infos, plain, strict=False)
    return {info.name: np.asarray(v) for info, v in pairs if info.type.HasField("tensor_type")}


def outcome(case, runners, least_atol=0):
    """`passed`, or the message of the refusal. A wrong value fails the test."""
    ((given, wanted),) = case.data_sets
    inputs = arrays(case.model.graph.input, given)
    try:
        lowered(case.model, inputs)
    except InputError as error:
        return str(error)
    expected = arrays(case.model.graph.output, wanted)
    if case.name == DISPUTED:
        expected, least_atol = oracle(case.model, inputs), 1e-6
    for run in runners:
        outputs = run(case.model, inputs)
        for name, right in expected.items():
            real = right.dtype.kind == "f"
            tolerance = {"rtol": case.rtol, "atol": max(case.atol, least_atol)} if real else {}
            compare = np.testing.assert_allclose if real else np.testing.assert_array_equal
            compare(outputs[name], right, **tolerance, err_msg=case.name, strict=True)
    return "passed"


def own_operator(case):
    """The operator of a case that has a single node, unless that is another's expansion."""
    first, *others = case.model.graph.node
    is_own = not others and first.op_type in OPERATORS and "_expanded" not in case.name
    return first.op_type if is_own else None


def on_one_node(model, inputs):
    return simulated(model, inputs, "grid:1x1")


@pytest.fixture(scope="module")
def counts(cases):
    counts = {op_type: Counter() for op_type in sorted(OPERATORS)}
    for case in filter(own_operator, cases):
        message = outcome(case, [evaluated, on_one_node, simulated])
        reason = next((key for key, words in REASONS.items() if words in message), message)
        counts[own_operator(case)][reason] += 1
    return counts


def test_each_case_passes_or_is_refused_for_its_types_or_for_being_random(counts):
    assert set(sum(counts.values(), Counter())) == {"passed", *REASONS}


def test_the_manual_has_the_table(counts):
    rows = {**counts, "**All**": sum(counts.values(), Counter())}
    lines = [
        f"| {name} | {row['passed']} | {row['type'] or ''} | {row['random'] or ''} |\n"
        for name, row in rows.items()
    ]
    header = "| Operator | Passed | Refused for a type | Refused as random |\n|---|--:|--:|--:|\n"
    table, text = "".join([header, *lines, "\n"]), PAGE.read_text(encoding="utf-8")
    version = ".".join(onnx.__version__.split(".")[:2])
    if os.environ.get("UPDATE_DOCS"):
        text = re.sub(r"`onnx` \d+\.\d+", f"`onnx` {version}", TABLE.sub(table, text))
        PAGE.write_text(text, encoding="utf-8")
    if f"`onnx` {version}" not in text:
        pytest.skip(f"the table counts the cases of another version than onnx {version}")
    assert TABLE.search(text)[0] == table


def test_no_case_of_another_operator_gives_a_wrong_value(cases):
    """These are expansions of functions, which cannot be more exact than float32 is near 1."""
    others = (case for case in cases if not own_operator(case))
    outcomes = Counter(outcome(case, [evaluated], least_atol=2e-7) for case in others)
    assert outcomes["passed"] > 300
