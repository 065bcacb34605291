import inspect
import operator

import numpy as np
import pytest
from support.spmd import Bench, whole_numbers

import neuromachine as nm

OPERATORS = "add sub mul floordiv mod lshift rshift and or xor".split()  # noqa: SIM905


@pytest.mark.parametrize("name", OPERATORS)
def test_variables_calculate_as_python_does(name):
    bench = Bench()
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    a, b = bench.code.variable(-37), bench.code.variable(5)
    cells = [bench.kept(plain(*pair)) for pair in ((a, b), (a, 5), (-37, b))]
    assert in_place(a, b) is a
    _, *values = bench.run(*cells, bench.kept(a))
    assert [int(value[0]) for value in values] == [plain(-37, 5)] * 4


def test_loops_and_conditions():
    bench = Bench("ring:6")
    code = bench.code
    total, halvings, rest = code.variable(), code.variable(), code.id * 5
    with code.repeat(code.id, start=1) as i, code.when(i % 2, "==", 1):
        total += i
    with code.repeat(0):
        total.set(-1)
    with code.forever():
        code.leave_if(rest, "<=", 1)
        rest //= 2
        halvings += 1
    _, totals, counts = bench.run(bench.kept(total), bench.kept(halvings))
    assert totals.tolist() == [0, 0, 1, 1, 4, 4]
    assert counts.tolist() == [0, 2, 3, 3, 4, 4]


def test_a_register_is_not_reused_while_the_next_turn_needs_it():
    bench = Bench()
    code = bench.code
    total, step = code.variable(), code.variable(7)
    with code.repeat(3):
        total += step
        del step
        spare = [code.variable(1000) for _ in range(3)]
        total += spare[0] - spare[2]
    assert bench.run(bench.kept(total))[1] == 21


def test_dropped_variables_free_their_registers():
    code = Bench().code
    for _ in range(200):
        code.variable()
    held = [code.variable() for _ in range(64)]
    with pytest.raises(nm.InputError, match=f"at most {len(held)} variables"):
        code.variable()


@pytest.mark.parametrize("ask", [bool, lambda x: x == 0, lambda x: x != 0, lambda x: x > 3])
def test_python_cannot_branch_on_a_variable(ask):
    with pytest.raises(nm.InputError, match=r"use code\.when"):
        ask(Bench().code.id)


def test_coprocessor_operations_match_numpy():
    bench = Bench()
    code, a, b, rows = bench.code, whole_numbers(3, 4), whole_numbers(4, 2), np.array([2, 0, 2])
    x, w, index = code.constant(a), code.constant(b), code.constant(rows)
    product, outer, largest = code.tensor((3, 2)), code.tensor((3, 2)), code.tensor(4)
    picked, counts, chosen = (code.tensor((3, 4)) for _ in range(3))
    code.matmul(product, x, w)
    code.matmul(product, x, w, add=True)
    code.contract("i,j->ij", outer, x[:, 0], w[1])
    code.reduce("max", largest, x, axis=0)
    code.gather(picked, x, index)
    code.scatter(counts, index, 1, add=True)
    code.compare(chosen, x, "<", largest)
    code.select(chosen, chosen, x, 0.5)
    code.muladd(chosen, chosen, 2, x[0])
    code.clamp(chosen, chosen, -900, 900)
    code.activate("abs", chosen, chosen)
    expected = [
        2 * a @ b,
        np.outer(a[:, 0], b[1]),
        a[rows],
        np.repeat([[1], [0], [2]], 4, axis=1),
        np.abs(np.clip(np.where(a < a.max(axis=0), a, 0.5) * 2 + a[0], -900, 900)),
    ]
    _, *held = bench.run(product, outer, picked, counts, chosen)
    for values, wanted in zip(held, expected, strict=True):
        assert np.array_equal(values[0], wanted)


def test_instructions_remember_the_programs_line_and_layer():
    bench = Bench("ring:3")
    with bench.code.layer("sync"):
        line = inspect.currentframe().f_lineno + 1
        nm.collectives.barrier(bench.code)
    image = bench.builder.image()
    assert set(image.sections[0].places) == {f"test_code.py:{line}"}
    assert image.layers == ("sync",)


def test_nodes_with_code_of_their_own_join_a_collective():
    bench = Bench("ring:3")
    own = bench.builder.code(1)
    for code, value in ((own, 100), (bench.code, 1)):
        x = code.constant([value], writable=True)
        nm.collectives.all_reduce(code, x)
    nm.collectives.collect(bench.code, bench.builder.output("y", (1,), "int64"), x)
    assert bench.run()[0].outputs["y"] == 102


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b, code: code.leave(), "no loop to leave"),
        (lambda b, code: code.leave_if(1, "=", 2), "unknown comparison '='"),
        (lambda b, code: code.id.set(3), "register id is read-only"),
        (lambda b, code: code.tensor(3, "float64"), "unknown element type 'float64'"),
        (lambda b, code: code.shares([[1.0], [1]]), "shares must agree in type"),
        (lambda b, code: code.reduce("sum", code.tensor(2), code.tensor(2), 1), "have the axes"),
        (lambda b, code: b.host.copy(b.host.tensor(1), 0), "host only feeds and collects"),
        (lambda b, code: [b.input("x", [1]), b.output("x", [1])], "already has a tensor named"),
    ],
)
def test_misuse_is_refused(call, message):
    bench = Bench("ring:2")
    with pytest.raises(nm.InputError, match=message):
        call(bench.builder, bench.code)
