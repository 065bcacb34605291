import numpy as np
import pytest
from support.spmd import Bench, whole_numbers

import neuromachine as nm


@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
@pytest.mark.parametrize("count", [0, 1, 4, 23])
@pytest.mark.parametrize(("topology", "root"), [("ring:1", 0), ("ring:2", 1), ("grid:3x3", 4)])
def test_results_land_in_task_order(topology, root, count, channels):
    bench = Bench(topology, channels=channels)
    code, values = bench.code, whole_numbers(count, 5)
    results = code.tensor(count)
    with nm.farm(code, results, code.constant(values), root) as (task, result):
        code.emit("sleep", code.id * 3000)
        code.reduce("sum", result, task)
    run, held = bench.run(results)
    assert np.array_equal(held[root], values.sum(axis=1))
    workers = bench.count - 1
    assert run.traffic.messages == (3 * (count + workers) if workers else 0)
    assert run.traffic.payload_bytes == (count * 24 + workers * 20 if workers else 0)


def test_a_slow_task_holds_up_only_its_own_worker():
    bench = Bench("ring:4")
    code, delays_ns = bench.code, np.array([1_000_000] + [1000] * 20)
    workers = code.tensor(len(delays_ns), "int64")
    with nm.farm(code, workers, code.constant(delays_ns)) as (task, result):
        code.emit("sleep", code.load(task))
        code.store(result, code.id)
    _, held = bench.run(workers)
    assert held[0, 0] == 1
    assert set(held[0, 1:]) == {2, 3}


def test_farms_with_different_roots_follow_each_other_in_a_loop():
    bench = Bench("grid:8", bandwidth_mb_s=10)
    code, values = bench.code, whole_numbers(8, 3, 40)
    x = bench.given(values)
    with code.repeat(3):
        for root in (7, 0, 0, 3):
            with nm.farm(code, x, x, root) as (task, result):
                code.lane("add", result, task, 1)
    values += 3 * np.array([2, 0, 0, 1, 0, 0, 0, 1], np.float32)[:, None, None]
    assert np.array_equal(bench.run(x)[1], values)


def test_results_need_a_row_for_each_task():
    code = Bench("ring:2").code
    with (
        pytest.raises(nm.InputError, match="3 tasks need as many rows of results, not 2"),
        nm.farm(code, code.tensor(2), code.tensor(3)),
    ):
        pass
