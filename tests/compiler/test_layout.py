"""Layouts, the exchange between them, stages and placement."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import machine

from neuromachine.compiler.layout import Layout, redistribute
from neuromachine.compiler.placement import place
from neuromachine.compiler.stages import balance

SHAPE = (7, 5, 6)
grids = st.tuples(*(st.integers(1, extent + 1) for extent in SHAPE))


def on_grid(parts):
    layout = Layout.whole(0, SHAPE)
    for axis, count in enumerate(parts):
        layout = layout.divided(axis, count)
    return layout


def cells(layout, row):
    return tuple(map(slice, layout.low[row], layout.high[row]))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(grids, grids, st.integers(0, 2))
def test_each_wanted_element_comes_once_from_its_holder(before, after, halo):
    held, wanted = on_grid(before), on_grid(after)
    wanted = Layout(wanted.slots, wanted.low - halo, wanted.high + halo)
    holder = np.full(SHAPE, -1)
    for row, slot in enumerate(held.slots):
        holder[cells(held, row)] = slot

    transfers = redistribute(held, wanted)

    came = np.zeros((len(wanted), *SHAPE), int)
    for row, (sender, to) in enumerate(
        zip(transfers.boxes.slots, transfers.wanted_rows, strict=True)
    ):
        assert (holder[cells(transfers.boxes, row)] == sender).all()
        came[to][cells(transfers.boxes, row)] += 1
    inside = Layout(wanted.slots, wanted.low.clip(0), wanted.high)
    for row in range(len(wanted)):
        came[row][cells(inside, row)] -= 1
    assert not came.any()


def test_parts_differ_by_at_most_one():
    assert Layout.whole(0, (10,)).divided(0, 4).volumes.tolist() == [3, 2, 3, 2]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 20), min_size=4, max_size=8), st.integers(1, 4))
def test_no_other_cut_has_a_quicker_slowest_stage(times, count):
    stages = balance(times, count)

    assert stages == sorted(stages)
    assert set(stages) == set(range(count))
    assert np.bincount(stages, times).max() == min(
        max(sum(times[start:stop]) for start, stop in pairwise([0, *cuts, len(times)]))
        for cuts in combinations(range(1, len(times)), count - 1)
    )


@pytest.mark.parametrize("topology", ["grid:3x5", "torus:4x4", "hypercube:4", "ring:9"])
def test_a_narrow_pipeline_runs_from_neighbour_to_neighbour(topology):
    chosen = machine(topology)
    count = chosen.fabric.count
    path = place(chosen, np.arange(count), 1, count, 1).ravel()

    assert sorted(path) == list(range(count))
    assert (chosen.fabric.distance(path[:-1], path[1:]) == 1).all()


def test_replicas_are_squares_that_start_at_the_host():
    chosen = machine("torus:8x8", host__node=27)
    replicas = place(chosen, np.arange(64), 4, 1, 16)[:, 0]

    assert replicas[0, 0] == 27
    for nodes in replicas:
        assert [len(set(along)) for along in chosen.fabric.coordinates(nodes)] == [4, 4]


def test_only_usable_nodes_are_used():
    usable = np.array([1, 2, 5, 7, 8, 13])

    assert sorted(place(machine("torus:4x4"), usable, 1, 2, 3).ravel()) == usable.tolist()
