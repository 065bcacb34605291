import numpy as np
import pytest
from support.spmd import Bench, whole_numbers

import neuromachine as nm
from neuromachine.builder import collectives


@pytest.mark.parametrize("rows", [0, 1, 5, 6, 12, 17])
def test_shares_are_those_of_array_split(rows):
    bench = Bench("grid:2x3")
    share = nm.Share(bench.code, rows)
    _, starts, lengths = bench.run(bench.kept(share.start), bench.kept(share.length))
    parts = [list(range(start, start + n)) for start, n in zip(starts, lengths, strict=True)]
    assert parts == [part.tolist() for part in np.array_split(np.arange(rows), 6)]


@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
@pytest.mark.parametrize("rows", [2, 12, 31])
@pytest.mark.parametrize("topology", ["ring:1", "grid:2x3"])
def test_a_product_is_fed_and_collected_by_shares(topology, rows, channels):
    bench = Bench(topology, channels=channels)
    builder, code = bench.builder, bench.code
    inputs = {"a": whole_numbers(rows, 7), "x": whole_numbers(7)}
    share = nm.Share(code, rows)
    a = collectives.feed_shares(share, builder.input("a", (rows, 7)))
    x = collectives.feed(code, builder.input("x", (7,)))
    y, whole = share.tensor(), code.tensor(rows)
    code.matmul(y, x, a.T)
    collectives.collect_shares(share, builder.output("y", (rows,)), y)
    code.copy(share.of(whole), y)
    collectives.all_gather(code, whole)
    collectives.collect(code, builder.output("whole", (rows,)), whole, root=bench.count - 1)
    (result,) = bench.run(inputs=inputs)
    assert np.array_equal(result.outputs["y"], inputs["a"] @ inputs["x"])
    assert np.array_equal(result.outputs["whole"], result.outputs["y"])
    assert result.io.payload_bytes == 4 * (rows * 7 + 7 + 2 * rows)


def test_feeding_starts_at_the_hosts_node_and_streams_in_a_loop():
    machine = nm.Machine("reference", topology="grid:4", settings={"host.node": 2})
    builder = nm.Builder(machine.settings)
    code, samples = builder.code(), whole_numbers(5, 3)
    x, y = builder.input("x", (1, 3), streamed=True), builder.output("y", (1, 3), streamed=True)
    with code.repeat(code.samples), builder.host.repeat(builder.host.samples) as sample:
        fed = collectives.feed(code, x[sample])
        collectives.all_reduce(code, fed)
        collectives.collect(code, y[sample], fed)
    assert np.array_equal(machine.run(builder.image(), {"x": samples}).outputs["y"], 4 * samples)


def test_tensors_that_do_not_match_are_refused():
    bench = Bench("ring:4")
    share, y = nm.Share(bench.code, 6), bench.builder.output("y", (6, 2))
    with pytest.raises(nm.InputError, match=r"shape \(6, 2\) does not have 6 along axis 1"):
        share.of(y, axis=1)
    with pytest.raises(nm.InputError, match="cannot collect float32 of shape"):
        collectives.collect_shares(share, y, share.tensor(3))
    with pytest.raises(nm.InputError, match="cannot collect int8"):
        collectives.collect(bench.code, y, bench.code.tensor((6, 2), "int8"))
