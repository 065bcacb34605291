"""Convolution, pooling and resizing, over their attributes."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.lowering import check, check_node, kinds, lowered, macs, single, sweep
from support.models import oracle, reals

FLAGS = st.integers(0, 1)
AUTO_PADS = st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])


def numbers(draw, count, low, high):
    return [draw(st.integers(low, high)) for _ in range(count)]


@st.composite
def windows(draw, dilated=True):
    """The lengths of an image, and attributes of windows that fit it."""
    rank = draw(st.sampled_from([2, 1, 2, 3]))
    sizes, auto_pad = numbers(draw, rank, 1, 3), draw(AUTO_PADS)
    attributes = {"kernel_shape": sizes, "strides": numbers(draw, rank, 1, 5), "auto_pad": auto_pad}
    if auto_pad == "NOTSET":
        attributes["pads"] = [draw(st.integers(0, size - 1)) for size in sizes * 2]
    # onnxruntime does not combine dilations with automatic padding.
    if dilated and not auto_pad.startswith("SAME"):
        attributes["dilations"] = numbers(draw, rank, 1, 2)
    return numbers(draw, rank, 5, 9), attributes


@sweep
@given(windows(), st.data())
def test_convolution(window, data):
    lengths, attributes = window
    rows, groups, channels, neurons = numbers(data.draw, 4, 1, 3)
    weights = {
        "w": reals(groups * neurons, channels, *attributes["kernel_shape"]),
        "b": reals(groups * neurons) if data.draw(FLAGS) else None,
    }
    x = reals(rows, groups * channels, *lengths)
    check_node("Conv", {"x": x}, weights, group=groups, **attributes)


@sweep
@given(windows(), st.data())
def test_transposed_convolution(window, data):
    lengths, attributes = window
    rows, groups, channels, neurons = numbers(data.draw, 4, 1, 2)
    strides = attributes["strides"]
    if data.draw(FLAGS):
        attributes["output_padding"] = [data.draw(st.integers(0, each - 1)) for each in strides]
    elif data.draw(FLAGS):
        shape = [
            (n - 1) * stride + data.draw(FLAGS) for n, stride in zip(lengths, strides, strict=True)
        ]
        attributes["output_shape"] = shape
    weights = {
        "w": reals(groups * channels, neurons, *attributes["kernel_shape"]),
        "b": reals(groups * neurons) if data.draw(FLAGS) else None,
    }
    x = reals(rows, groups * channels, *lengths)
    check_node("ConvTranspose", {"x": x}, weights, group=groups, **attributes)


@sweep
@given(windows(), FLAGS, FLAGS)
def test_average_pool(window, ceil_mode, include):
    lengths, attributes = window
    attributes |= {"ceil_mode": ceil_mode, "count_include_pad": include}
    check_node("AveragePool", {"x": reals(2, 2, *lengths)}, opset=19, **attributes)


@sweep
@given(windows(), FLAGS, FLAGS, st.sampled_from(["float32", "int8", "uint8"]))
def test_max_pool_and_its_indices(window, ceil_mode, order, dtype):
    lengths, attributes = window
    x = (reals(2, 2, *lengths) * 30 - 60).clip(-127, -1).astype("int8").astype(dtype)
    attributes |= {"ceil_mode": ceil_mode, "storage_order": order}
    check_node("MaxPool", {"x": x}, outputs="y indices", **attributes)


def test_padding_never_wins_a_max_pool():
    inputs = {"x": np.full((1, 1, 3), -128, np.int8)}
    model = single("MaxPool", inputs, outputs="y at", kernel_shape=[2], pads=[1, 1])
    check(model, inputs, {"y": np.full((1, 1, 4), -128, np.int8), "at": np.array([[[0, 0, 1, 2]]])})


def test_running_sums():
    constants = {"axis": np.int64(-1)}
    check_node("CumSum", {"x": np.int32([[1, 2**31 - 1, 5]])}, constants, exclusive=1, reverse=1)


def test_dilation_counts_in_automatic_padding():
    inputs, weights = {"x": reals(1, 2, 7)}, {"w": reals(3, 2, 2)}
    explicit = single("Conv", inputs, weights, dilations=[3], pads=[2, 1])
    automatic = single("Conv", inputs, weights, dilations=[3], auto_pad="SAME_LOWER")
    check(automatic, inputs, oracle(explicit, inputs))


@pytest.mark.parametrize("size", [1, 3, 5])
def test_local_response_normalisation(size):
    check_node("LRN", {"x": reals(2, 6, 3, 3)}, size=size, alpha=0.5, beta=0.6, bias=2.0)


def test_a_convolution_is_one_product_with_the_textbook_macs():
    inputs = {"x": reals(1, 8, 10, 10)}
    network = lowered(single("Conv", inputs, {"w": reals(6, 4, 3, 3)}, group=2, pads=[1] * 4))
    assert kinds(network) == ["Contract"]
    assert macs(network) == 6 * 10 * 10 * 4 * 3 * 3
    assert network.primitives[0].arguments[1].tensor.name == "w"


def test_a_transposed_convolution_multiplies_no_zeros():
    inputs, weights = {"x": reals(1, 8, 5, 5)}, {"w": reals(8, 3, 4, 4)}
    model = single("ConvTranspose", inputs, weights, group=2, strides=[2, 2], pads=[1] * 4)
    assert macs(lowered(model)) == 8 * 5 * 5 * 3 * 4 * 4


COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
SCALES = st.sampled_from([2.0, 0.5, 1.0, 3.0, 0.6, 1.5, 2.3])


@sweep
@given(
    st.sampled_from(["nearest", "linear"]),
    st.sampled_from(COORDINATES),
    st.sampled_from(ROUNDINGS),
    st.data(),
)
def test_resize(mode, coordinates, rounding, data):
    x = reals(1, 2, *numbers(data.draw, 2, 2, 9))
    crops = coordinates == "tf_crop_and_resize"
    operands = {"roi": np.float32([0, 0, 0.25, -0.25, 1, 1, 1.25, 0.75]) if crops else None}
    if data.draw(FLAGS) or crops:
        operands |= {"scales": None, "sizes": np.array([1, 2, *numbers(data.draw, 2, 1, 12)])}
        new = operands["sizes"][2:]
    else:
        operands["scales"] = np.float32([1, 1, data.draw(SCALES), data.draw(SCALES)])
        new = (operands["scales"] * x.shape).astype(int)[2:]
    # onnxruntime copies an image whose size stays, whatever its scales and region.
    assume(all(new != x.shape[2:]) or not (crops or operands["scales"] is not None))
    attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    check_node(
        "Resize", {"x": x}, operands, opset=19, mode=mode, extrapolation_value=7.0, **attributes
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("op_type", "opset", "scales"),
    [("Upsample", 9, [2, 1.5]), ("Resize", 10, [0.6, 2.5]), ("Resize", 11, [3, 0.5])],
)
def test_resize_in_older_opsets(op_type, opset, scales, mode):
    roi = {"roi": np.float32([])} if opset == 11 else {}
    operands = roi | {"scales": np.float32([1, 1, *scales])}
    check_node(op_type, {"x": reals(1, 2, 5, 6)}, operands, opset=opset, mode=mode)


def test_doubling_an_image_needs_no_lookup():
    inputs = {"x": reals(1, 2, 4, 4)}
    model = single("Upsample", inputs, opset=7, scales=[1.0, 1.0, 2.0, 2.0])
    assert kinds(lowered(model)) == ["Copy"]
    check(model, inputs)
