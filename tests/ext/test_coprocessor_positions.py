"""Gather, scatter, enumerate and random."""

import math

import numpy as np
import pytest
from support.views import (
    INTEGER_TYPES,
    assert_stores,
    random_result,
    random_shape,
    random_source,
    random_view,
    repeated,
    run,
    scattered,
    stored,
)


def random_index(rng, shape, rows):
    return scattered(rng, rng.integers(rows, size=shape).astype(rng.choice(INTEGER_TYPES)))


def test_gather():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape, rows = random_shape(rng)[:7], rng.integers(1, 6)
        table, index = random_view(rng, (rows, *shape)), random_index(rng, shape, rows)
        if shape and rng.random() < 0.5:
            index = repeated(index[..., :1], shape)
        exact = np.take_along_axis(table, index[None], 0)[0]
        assert_stores("gather", [random_result(rng, shape), table, index], exact)


def test_a_table_of_one_axis_serves_any_shape():
    table, index = np.arange(5) + 2**60, np.int8([[4, 0], [1, 1]])
    assert_stores("gather", [np.zeros((2, 2), np.int64), table, index], table[index])


def test_gather_may_permute_its_table_by_itself():
    table = np.random.default_rng(0).permutation(3000)
    assert_stores("gather", [table, table, table], table[table])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("update", ["set", "add"])
def test_scatter_goes_in_order(update):
    rng = np.random.default_rng(1)
    for _ in range(100):
        shape, rows = random_shape(rng, 60)[:7], rng.integers(1, 4)
        table = random_result(rng, (rows, *(rng.choice([1, extent]) for extent in shape)))
        index, x = random_index(rng, shape, rows), random_source(rng, shape)
        domain = np.float32 if "f" in (table.dtype.kind, x.dtype.kind) else np.int64
        expected, overflows = table.copy(), 0
        seen = repeated(expected, (rows, *shape))
        for position, value in np.ndenumerate(np.broadcast_to(x, shape).astype(domain)):
            place = (index[position], *position)
            total = domain(seen[place]) + value if update == "add" else value
            seen[place], overflow = stored(total, table.dtype)
            overflows += overflow
        assert run(f"scatter.{update}", repeated(table, seen.shape), index, x)[2] == overflows
        np.testing.assert_array_equal(table, expected)


def test_scatter_reads_its_sources_first():
    table = np.random.default_rng(0).integers(3000, size=3000)
    expected = table.copy()
    np.add.at(expected, table, table)
    run("scatter.add", table, table, table)
    np.testing.assert_array_equal(table, expected)


@pytest.mark.parametrize(("rows", "bad"), [(3, 3), (3, -1), (3, -(2**63)), (3, 2**63 - 1), (0, 0)])
def test_an_index_outside_the_table_is_a_fault(rows, bad):
    table, index = np.zeros(rows, np.float32), np.array([0] * 2000 + [bad])
    with pytest.raises(ValueError, match="outside the table"):
        run("gather", np.zeros(index.shape, np.float32), table, index)
    with pytest.raises(ValueError, match="outside the table"):
        run("scatter.set", table, index, 1)


def test_enumerate_counts_with_the_last_axis_fastest():
    rng = np.random.default_rng(2)
    for _ in range(100):
        y, first = random_result(rng, random_shape(rng)), int(rng.choice([0, -200, 2**40]))
        assert_stores("enumerate", [y, first], first + np.arange(y.size).reshape(y.shape))


def drawn(distribution, shape, key):
    y = np.empty(shape, np.float32)
    run(f"random.{distribution}", y, key=key)
    return y


def test_uniform_numbers_are_the_top_bits_of_splitmix64():
    first_outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert drawn("uniform", 3, 0).tolist() == [(bits >> 40) / 2**24 for bits in first_outputs]


@pytest.mark.parametrize(
    ("distribution", "cumulative"),
    [("uniform", lambda x: x), ("normal", np.vectorize(lambda x: math.erfc(-x / 2**0.5) / 2))],
)
def test_random_numbers_follow_their_distribution(distribution, cumulative):
    count = 40_000
    x, other = drawn(distribution, count, 1), drawn(distribution, count, 2)
    distance = abs(cumulative(np.sort(x)) - np.arange(count) / count).max()
    assert distance < 1.95 / math.sqrt(count)  # Kolmogorov's bound at 0.1%.
    correlations = np.corrcoef([x, np.roll(x, 1), other])[0, 1:]
    assert abs(correlations).max() < 3.3 / math.sqrt(count)


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
def test_random_numbers_depend_on_position_not_layout(distribution):
    rng = np.random.default_rng(3)
    for _ in range(40):
        y = random_result(rng, random_shape(rng))
        exact = drawn(distribution, y.size, 0).reshape(y.shape)
        assert_stores(f"random.{distribution}", [y], exact)
