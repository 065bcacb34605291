"""Elementwise instructions against NumPy and Python's own integers."""

import math
from fractions import Fraction

import numpy as np
import pytest
from support.views import (
    INTEGER_TYPES,
    assert_stores,
    random_result,
    random_shape,
    random_source,
    run,
)

from neuromachine.isa.table import ACTIVATIONS, ELEMENT_TYPES, MNEMONICS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LOWEST, HIGHEST = -(2**63), 2**63 - 1
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -2.5, np.inf, -np.inf, np.nan, 1e-45, 3e38, -3e38])


def whole(function):
    return lambda x: function(x) if x.dtype.kind == "f" else x


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


EXACT = {
    "copy": lambda x: x,
    "activate.sign": lambda x: np.where(x >= 0, 1, -1),
    "activate.step": lambda x: np.where(x > 0, 1, 0),
    "activate.ramp": lambda x: np.clip(x, -1, 1),
    "activate.relu": lambda x: np.maximum(x, 0),
    "activate.abs": np.abs,
    "activate.neg": np.negative,
    "activate.round": whole(np.rint),
    "activate.floor": whole(np.floor),
    "activate.trunc": whole(np.trunc),
    "lane.add": np.add,
    "lane.sub": np.subtract,
    "lane.mul": np.multiply,
    "lane.div": divide,
    "lane.mod": np.mod,
    "lane.min": np.minimum,
    "lane.max": np.maximum,
    "muladd": lambda a, b, c: a * b + c,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "compare.eq": lambda a, b: (a == b) * 1,
    "compare.ne": lambda a, b: (a != b) * 1,
    "compare.lt": lambda a, b: (a < b) * 1,
    "compare.le": lambda a, b: (a <= b) * 1,
    "compare.gt": lambda a, b: (a > b) * 1,
    "compare.ge": lambda a, b: (a >= b) * 1,
}
# Each with the error allowed, in units in the last place.
SMOOTH = {
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 0.6),
    "tanh": (np.tanh, 0.6),
    "arctan": (lambda x: np.arctan(x) * 2 / np.pi, 0.6),
    "exp": (np.exp, 0.6),
    "log": (np.log, 1),
    "sqrt": (np.sqrt, 0.5),
    "erf": (np.vectorize(math.erf), 2),
}


def in_lanes(*sources):
    dtype = "float32" if any(x.dtype.kind == "f" for x in sources) else "int64"
    return [x.astype(dtype) for x in sources]


def source_count(mnemonic):
    return len(MNEMONICS[mnemonic][0].operands) - 1


def assert_within_ulps(actual, exact, ulps):
    rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    errors = abs(actual - exact)[finite] / np.spacing(abs(rounded[finite]))
    assert errors.max() <= ulps


def test_every_activation_is_tested():
    assert all(name in SMOOTH or f"activate.{name}" in EXACT for name in ACTIVATIONS.meanings)


@pytest.mark.parametrize("mnemonic", EXACT)
def test_random_views_of_any_types(mnemonic):
    rng = np.random.default_rng(list(mnemonic.encode()))
    for _ in range(80):
        shape = random_shape(rng)
        sources = [random_source(rng, shape) for _ in range(source_count(mnemonic))]
        if mnemonic in ("lane.div", "lane.mod"):
            sources[1][sources[1] == 0] = 7
        exact = EXACT[mnemonic](*in_lanes(*sources))
        assert_stores(mnemonic, [random_result(rng, shape), *sources], exact)


@pytest.mark.parametrize("mnemonic", EXACT)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_infinities_and_nan(mnemonic, dtype):
    sources = np.meshgrid(*[SPECIAL] * source_count(mnemonic))
    y = np.zeros(sources[0].shape, dtype)
    assert_stores(mnemonic, [y, *sources], EXACT[mnemonic](*sources))


def test_select_takes_its_domain_from_the_choices_alone():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = random_shape(rng)
        mask, a, b = (random_source(rng, shape) for _ in range(3))
        mask[mask < 0] = 0
        exact = np.where(mask != 0, *in_lanes(a, b))
        assert_stores("select", [random_result(rng, shape), mask, a, b], exact)


@pytest.mark.parametrize("name", SMOOTH)
def test_smooth_activations_are_accurate_everywhere(name):
    function, ulps = SMOOTH[name]
    all_magnitudes = np.arange(0, 2**32, 40_009).astype(np.uint32).view(np.float32)
    sweeps = [np.linspace(-limit, limit, 50_001, dtype=np.float32) for limit in (5, 110)]
    x = np.concatenate([SPECIAL, all_magnitudes, *sweeps])
    y = np.empty_like(x)
    run(f"activate.{name}", y, x)
    assert_within_ulps(y, function(x.astype(float)), ulps)


@pytest.mark.parametrize("name", SMOOTH)
def test_smooth_activations_ignore_layout_and_type(name):
    rng = np.random.default_rng(1)
    for _ in range(20):
        shape = random_shape(rng)
        x, plain = random_source(rng, shape), np.empty(shape, np.float32)
        run(f"activate.{name}", plain, x.astype(np.float32, order="C"))
        assert_stores(f"activate.{name}", [random_result(rng, shape), x], plain)


@pytest.mark.parametrize(
    ("name", "limits"), [("sigmoid", [0, 1]), ("tanh", [-1, 1]), ("erf", [-1, 1])]
)
def test_squashing_functions_reach_their_limits(name, limits):
    y = np.empty(2, np.float32)
    run(f"activate.{name}", y, np.float32([-np.inf, np.inf]))
    assert y.tolist() == limits


def test_real_powers():
    values = np.concatenate([SPECIAL, np.linspace(-9, 9, 73, dtype=np.float32)])
    a, b = np.meshgrid(values, values)
    y = np.empty_like(a)
    run("lane.pow", y, a, b)
    assert_within_ulps(y, a.astype(float) ** b, 1)


@pytest.mark.parametrize(
    ("mnemonic", "a", "b", "expected"),
    [
        ("lane.add", 2**40 + 1, 2, 2**40 + 3),
        ("lane.add", HIGHEST, 1, LOWEST),
        ("lane.div", -7, 2, -3),
        ("lane.div", LOWEST, -1, LOWEST),
        ("lane.mod", -7, 2, 1),
        ("lane.mod", LOWEST, -1, 0),
        ("lane.pow", 3, 39, 3**39),
        ("lane.pow", -2, 3, -8),
        ("lane.pow", 0, 0, 1),
        ("lane.pow", 2, -1, 0),
        ("lane.pow", -1, -3, -1),
        ("lane.pow", -1, LOWEST, 1),
        ("compare.lt", 2**53, 2**53 + 1, 1),
    ],
)
def test_integer_corners(mnemonic, a, b, expected):
    assert_stores(mnemonic, [np.zeros(3, np.int64), a, b], expected)


@pytest.mark.parametrize(("name", "a", "b"), [("div", 1, 0), ("mod", 1, 0), ("pow", 0, -1)])
def test_integer_division_by_zero_is_a_fault(name, a, b):
    with pytest.raises(ValueError, match="divided by zero"):
        run(f"lane.{name}", np.zeros(3, np.int32), a, b)


def test_stores_round_to_even_saturate_and_count():
    y = np.zeros(9, np.int8)
    x = np.float32([0.5, 1.5, -2.5, 127.4, 127.5, -128.5, -128.6, np.nan, -np.inf])
    assert run("copy", y, x)[2] == 4
    assert y.tolist() == [0, 2, -2, 127, 127, -128, -128, 0, -128]


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_reals_at_the_ends_of_an_integer_type(dtype):
    end = np.float32(np.iinfo(dtype).min)
    x = np.float32([end, np.nextafter(end, 0), np.nextafter(end, -np.inf), end - 1])
    x = np.tile([x, -x], 9)
    assert_stores("copy", [np.zeros(x.shape, dtype), x], x)


def converted(x, multiplier, shift, zero):
    return round(int(x) * int(multiplier) / Fraction(2) ** int(shift)) + int(zero)


def test_integer_conversion_is_exact():
    rng = np.random.default_rng(2)
    for _ in range(200):
        shape = random_shape(rng, 60)
        y, x, multiplier, zero = (
            make(rng, shape, rng.choice(INTEGER_TYPES))
            for make in (random_result, random_source, random_source, random_source)
        )
        low, high = [(-3, 12), (1, 63), (-140, 140)][rng.integers(3)]
        shift = rng.integers(low, high, shape if rng.random() < 0.5 else (), np.int16)
        sources = [x, multiplier, shift, zero]
        exact = np.array(np.frompyfunc(converted, 4, 1)(*sources), object)
        assert_stores("convert", [y, *sources], exact)


@pytest.mark.parametrize("shift", [-64, -1, 0, 1, 31, 62, 63, 64, 126, 127, 128])
@pytest.mark.parametrize("values", [[LOWEST, HIGHEST, -3, 0, 1], [-(2**31), 2**31 - 1, -3, 0, 1]])
def test_integer_conversion_of_extremes(values, shift):
    x, multiplier, zero = np.meshgrid(values, values, values)
    exact = np.frompyfunc(converted, 4, 1)(x, multiplier, shift, zero)
    assert_stores("convert", [np.zeros_like(x), x, multiplier, shift, zero], exact)


@pytest.mark.parametrize("multiplier_bits", [0, 1, 20, 31, 45, 60, 62])
def test_integer_conversion_is_exact_at_and_beside_ties_for_every_width(multiplier_bits):
    rng, power = np.random.default_rng(multiplier_bits), 2**multiplier_bits
    multipliers = np.array([-power, power - 1, power // 2, power // 2 + 1, rng.integers(power)])
    for bits in range(1, 63):
        excess = bits + multiplier_bits - 61
        for shift in (1, excess + 1, excess + 2, bits, excess + 60, excess + 62, excess + 63):
            ties = 2 ** np.arange(bits) + np.array([[-1], [0]])
            values = [*ties.flat, *-ties.ravel(), -(2**bits), *rng.integers(2**bits, size=4)]
            x, multiplier = np.meshgrid(rng.choice(values, 30).tolist() + values[-5:], multipliers)
            exact = np.frompyfunc(converted, 4, 1)(x, multiplier, shift, -7)
            assert_stores("convert", [np.zeros_like(x), x, multiplier, shift, -7], exact)


@pytest.mark.parametrize("x", [1, 1.0])
def test_the_longest_shifts(x):
    y = np.ones(2, np.int8)
    assert run("convert", y, x, 1, np.array([LOWEST, HIGHEST]), 0)[2] == 1
    assert y.tolist() == [127, 0]


def test_conversion_with_a_real():
    rng = np.random.default_rng(3)
    for _ in range(200):
        shape, dtypes = random_shape(rng), rng.choice(ELEMENT_TYPES, 4)
        dtypes[rng.integers(4)] = "float32"
        y = random_result(rng, shape, dtypes[0])
        x, multiplier, zero = (random_source(rng, shape, dtype) for dtype in dtypes[1:])
        shift = rng.integers(-3, rng.choice([8, 200]), shape, np.int32)
        scaled = np.ldexp(x.astype(np.float32) * multiplier.astype(np.float32), -shift)
        exact = (scaled if y.dtype.kind == "f" else np.rint(scaled)) + zero.astype(np.float32)
        assert_stores("convert", [y, x, multiplier, shift, zero], exact)


@pytest.mark.parametrize("size", [6, 90])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize(
    "source",
    [
        lambda memory: memory[1:-1, 1:-1],
        lambda memory: memory[:-2, 1:-1],
        lambda memory: memory[1:-1, :-2],
        lambda memory: memory[2:, 2:][::-1, ::-1],
        lambda memory: memory[1:-1, 1:-1].T,
        lambda memory: memory[1, 1, ...],
        lambda memory: np.broadcast_to(memory[1:-1, 2], np.subtract(memory.shape, 2)),
    ],
)
def test_sources_are_read_before_the_result_is_written(source, dtype, size):
    memory = np.arange(size * size, dtype=dtype).reshape(size, size)
    y, x = memory[1:-1, 1:-1], source(memory)
    assert_stores("muladd", [y, x, 2, x], x * 3)
    assert_stores("copy", [y, x], x.copy())


def test_a_result_may_overlap_a_source_of_another_type():
    memory = np.zeros(3000, np.int32)
    x = memory.view(np.int8)[:3000]
    x[:] = np.arange(3000) % 100
    assert_stores("lane.add", [memory, x, 1], x + 1)


@pytest.mark.parametrize("target", ELEMENT_TYPES)
@pytest.mark.parametrize("source", ["float32", "int16", "int32", "int64"])
def test_one_large_value_among_small_ones(source, target):
    edges = [(1 << bits) + step for bits in (7, 15, 22, 23, 31, 51, 52) for step in (-1, 0, 1)]
    for value in (*edges, *(-each for each in edges)):
        x = np.where(np.arange(40) == 5, value, np.arange(40)).astype(source)
        y = np.zeros(40, target)
        assert_stores("copy", [y, x], x)
