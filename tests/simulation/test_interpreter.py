import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromachine as nm
from neuromachine.isa.operands import Label, align, align_lookup
from neuromachine.isa.table import MNEMONICS, Cost
from neuromachine.simulation import simulate

INTEGERS = st.sampled_from([0, 1, -1, 7, -7, 64, 2**63 - 1, -(2**63)]) | st.integers(
    -(2**40), 2**40
)
ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << b % 64,
    "shr": lambda a, b: a >> b % 64,
}
# Clocks whose periods are not whole picoseconds: 33,333.3 and 14,285.7.
ODD_MACHINE = {
    "node.clock_mhz": 30,
    "node.message_cycles": 7,
    "coprocessor.clock_mhz": 70,
    "coprocessor.lanes": 12,
    "coprocessor.startup_cycles": 3,
}


def start(topology="ring:1", **settings):
    machine = nm.Machine(topology=topology, settings={"host.preloaded": True} | settings)
    builder = nm.Builder(machine.settings)
    return builder, builder.code()


def run(builder, **options):
    return simulate(builder.settings, builder.image(), **options)


def values_of(builder, code, variables):
    cells = code.tensor(len(variables), "int64")
    for number, variable in enumerate(variables):
        code.store(cells[number], variable)
    code.send(cells, nm.HOST)
    output = builder.output("values", (builder.settings.fabric.count, len(variables)), "int64")
    for node in range(builder.settings.fabric.count):
        builder.host.receive(output[node], node)
    return run(builder).outputs["values"].tolist()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(a=INTEGERS, b=INTEGERS.filter(bool))
def test_arithmetic_is_pythons_wrapped_to_64_bits(a, b):
    builder, code = start()
    results = [code.calculate(name, code.variable(a), b) for name in ARITHMETIC]
    expected = [(function(a, b) + 2**63) % 2**64 - 2**63 for function in ARITHMETIC.values()]
    assert values_of(builder, code, results) == [expected]


@pytest.mark.parametrize(("a", "b"), [(-1, 1), (1, 1), (1, -1)])
def test_branches(a, b):
    builder, code = start()
    signs, taken = ["==", "!=", "<", "<=", ">", ">="], []
    for sign in signs:
        taken.append(code.variable(0))
        with code.when(a, sign, b):
            taken[-1].set(1)
    assert values_of(builder, code, taken) == [[a == b, a != b, a < b, a <= b, a > b, a >= b]]


def test_special_registers():
    builder, code = start("grid:2x2")
    values = values_of(builder, code, [code.id, code.count, code.next, code.previous])
    assert values == [[0, 4, 1, 2], [1, 4, 3, 0], [2, 4, 0, 3], [3, 4, 2, 1]]


def test_sleep_counts_as_waiting_and_moves_the_clock():
    builder, code = start()
    code.emit("sleep", 1234)
    assert values_of(builder, code, [code.calculate("clock")]) == [[10 + 1234 + 10]]
    assert run(builder).nodes.wait_ps.tolist() == [1_234_000]


def test_a_long_loop_runs_to_its_end():
    builder, code = start()
    total = code.variable(0)
    with code.repeat(100_000) as counter:
        code.emit("add", total, total, counter)
    assert values_of(builder, code, [total]) == [[sum(range(100_000))]]


def sample_operands(code, mnemonic):
    """Operands for an instruction, and its documented cycles on the odd machine."""
    row, _ = MNEMONICS[mnemonic]
    x, cell, index = code.tensor((5, 10)), code.tensor(1, "int32"), code.tensor(5, "int32")
    table, index = align_lookup(code.tensor((3, 10)), index)
    if row.cost is Cost.PRODUCT:
        views = code.tensor((5, 25)), x, code.tensor((10, 25))
        return align("bk,kn->bn", *views), 3 + 5 * 3 * 10
    if row.cost is Cost.REDUCTION:
        return align("bk->b", code.tensor(5, "int32"), x), 3 + 5 + 4
    if row.cost is Cost.LANES:
        given = {"table": table, "index": index, "first": 1, "shift": 0}
        return [given.get(name, x) for name in row.operands], 3 + 5
    given = {"d": code.variable(), "to": Label(), "x": cell, "y": cell, "ns": 0}
    given |= {"target": 0, "source": 0, "tag": 0}
    cycles = {"load": 2, "store": 2, "mul": 2, "div": 8, "mod": 8}.get(row.name, 1)
    return [given.get(name, 1) for name in row.operands], 7 if row.cost is Cost.MESSAGE else cycles


@pytest.mark.parametrize(
    "mnemonic", [name for name in MNEMONICS if name not in ("halt", "trap", "fail")]
)
def test_every_instruction_takes_its_documented_cycles(mnemonic):
    row, _ = MNEMONICS[mnemonic]
    results = []
    for times in (0, 1):
        builder, code = start(**ODD_MACHINE)
        code.post(code.tensor(1, "int32"), 0)  # For `receive` to find.
        operands, cycles = sample_operands(code, mnemonic)
        for _ in range(times):
            code.emit(mnemonic, *operands)
        for label in (each for each in operands if isinstance(each, Label)):
            code.writer.mark(label)
        results.append(run(builder))
    without, result = results

    expected_ps = -(-cycles * 10**6 // (70 if row.on_coprocessor else 30))
    assert result.time_ps - without.time_ps == expected_ps
    assert result.nodes.compute_ps[0] == expected_ps * row.on_coprocessor
    assert result.nodes.wait_ps[0] == result.nodes.idle_ps[0] == 0
    assert result.throughput.macs == (5 * 10 * 25 if row.cost is Cost.PRODUCT else 0)


def test_halt_trap_and_fail_take_one_cycle():
    builder, code = start(**ODD_MACHINE)
    code.emit("halt")
    assert run(builder).time_ps == 33_334
    builder, code = start(**ODD_MACHINE)
    code.emit("trap", 1)
    with pytest.raises(nm.TrapError, match="at 33,334 ps"):
        run(builder)
    builder, code = start(**ODD_MACHINE)
    code.fail("no solution for x ≥ 0")
    with pytest.raises(nm.TrapError, match=r"^no solution for x ≥ 0 .*at 33,334 ps"):
        run(builder)


def test_a_send_takes_a_snapshot_of_a_strided_view():
    builder, code = start()
    values = np.arange(12, dtype=np.int16).reshape(3, 4)
    x = code.constant(values, writable=True)
    code.post(x[::-1, 1::2], nm.HOST)
    code.copy(x, 0)
    builder.host.receive(builder.output("y", (2, 3), "int16").T, 0)
    assert np.array_equal(run(builder).outputs["y"].T, values[::-1, 1::2])
    assert values.any()  # The image's own block is untouched.


def test_nodes_and_seeds_have_their_own_random_numbers():
    builder, code = start("ring:2")
    x, output = code.tensor((2, 8)), builder.output("y", (2, 2, 8))
    code.random(x[0])
    code.random(x[1])
    code.send(x, nm.HOST)
    for node in (0, 1):
        builder.host.receive(output[node], node)
    first, again, other = (run(builder, seed=seed).outputs["y"] for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert len(np.unique([first, other])) == 2 * first.size
