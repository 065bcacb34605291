"""RNN, GRU and LSTM, over their attributes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.lowering import check, check_node, lowered, macs, refusal, single, sweep
from support.models import oracle, reals

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATION_COUNTS = {"RNN": 1, "GRU": 2, "LSTM": 3}
OUTPUTS = {"RNN": "y h", "GRU": "y h", "LSTM": "y h c"}
STEPS, ROWS, FEATURES, SIZE = 3, 2, 4, 5


def operands(op_type, directions=1):
    width = GATES[op_type] * SIZE
    every = {
        "w": reals(directions, width, FEATURES) / 2,
        "r": reals(directions, width, SIZE) / 2,
        "b": reals(directions, 2 * width),
        "lengths": np.int32([2, 3]),
        "h0": reals(directions, ROWS, SIZE),
    }
    cell = {"c0": reals(directions, ROWS, SIZE, seed=1), "p": reals(directions, 3 * SIZE)}
    return every | cell if op_type == "LSTM" else every


@pytest.mark.parametrize("op_type", GATES)
@settings(sweep, max_examples=sweep.max_examples // 4)
@given(
    st.sampled_from(["forward", "reverse", "bidirectional"]), st.sampled_from([7, 14]), st.data()
)
def test_optional_inputs_and_attributes(op_type, direction, opset, data):
    directions = 1 + (direction == "bidirectional")
    constants = {
        name: value if name in ("w", "r") or data.draw(st.booleans()) else None
        for name, value in operands(op_type, directions).items()
    }
    attributes = {"direction": direction, "hidden_size": SIZE}
    if data.draw(st.booleans()):
        attributes["clip"] = 0.7
    if data.draw(st.booleans()):
        names = st.sampled_from(["Tanh", "Sigmoid", "Relu", "Softsign"])
        count = ACTIVATION_COUNTS[op_type] * directions
        attributes["activations"] = [data.draw(names) for _ in range(count)]
    if flag := {"GRU": "linear_before_reset", "LSTM": "input_forget"}.get(op_type):
        attributes[flag] = data.draw(st.integers(0, 1))
    inputs = {"x": reals(STEPS, ROWS, FEATURES)}
    check_node(op_type, inputs, constants, OUTPUTS[op_type], opset, **attributes)


@pytest.mark.parametrize("op_type", GATES)
def test_lengths_and_states_may_be_inputs(op_type):
    inputs = {
        "x": reals(STEPS, ROWS, FEATURES),
        **operands(op_type, 2),
        "lengths": np.int32([0, 2]),
    }
    attributes = {"direction": "bidirectional", "hidden_size": SIZE}
    model = single(op_type, inputs, outputs=OUTPUTS[op_type], **attributes)
    assert "lengths" in lowered(model, inputs).inputs
    check(model, inputs)


@pytest.mark.parametrize(
    "activations", [["HardSigmoid", "Elu", "ScaledTanh"], ["Affine", "LeakyRelu", "Softplus"]]
)
def test_activations_take_their_parameters_in_turn(activations):
    numbers = {"activation_alpha": [0.3, 0.6, 1.2], "activation_beta": [0.4, 0.8]}
    inputs = {"x": reals(STEPS, ROWS, FEATURES)}
    check_node(
        "LSTM", inputs, operands("LSTM"), hidden_size=SIZE, activations=activations, **numbers
    )


@pytest.mark.parametrize("op_type", GATES)
def test_batch_first_layout_is_a_transpose(op_type):
    x, constants = reals(STEPS, ROWS, FEATURES), operands(op_type, 2)
    attributes = {"outputs": OUTPUTS[op_type], "direction": "bidirectional", "hidden_size": SIZE}
    usual = oracle(single(op_type, {"x": x}, constants, **attributes), {"x": x})
    inputs = {"x": x.swapaxes(0, 1)}
    constants |= {
        name: constants[name].swapaxes(0, 1) for name in ("h0", "c0") if name in constants
    }
    expected = {name: np.moveaxis(value, -2, 0) for name, value in usual.items()}
    check(single(op_type, inputs, constants, layout=1, **attributes), inputs, expected)


def test_macs_are_those_of_the_two_matrices():
    model = single("LSTM", {"x": reals(STEPS, ROWS, FEATURES)}, operands("LSTM"), hidden_size=SIZE)
    assert macs(lowered(model)) == STEPS * ROWS * 4 * SIZE * (FEATURES + SIZE)


def test_a_sequence_too_long_to_unroll_is_refused():
    model = single("RNN", {"x": reals(5000, ROWS, FEATURES)}, operands("RNN"), hidden_size=SIZE)
    assert "5000 steps; the limit is 4096" in refusal(model)
