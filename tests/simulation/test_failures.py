import dataclasses
import inspect
import random

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.simulation import simulate

HERE = "test_failures.py"


def next_line():
    return f"{HERE}:{inspect.currentframe().f_back.f_lineno + 1}"


def line_in(function, offset):
    return f"{HERE}:{function.__code__.co_firstlineno + offset}"


def start(topology="ring:2", **settings):
    machine = nm.Machine(topology=topology, settings={"host.preloaded": True} | settings)
    builder = nm.Builder(machine.settings)
    return builder, builder.code()


def failure(kind, builder, image=None):
    with pytest.raises(kind) as caught:
        simulate(builder.settings, image or builder.image())
    return str(caught.value)


def python_failure(kind, program, topology="ring:2", **settings):
    with pytest.raises(kind) as caught:
        nm.Machine(topology=topology, settings=settings).run(program)
    return str(caught.value)


def test_a_rendezvous_ring_shows_its_cycle_and_lines():
    def ring(node):
        yield node.send((node.id + 1) % node.count, 1.0)
        yield node.receive()

    text = python_failure(nm.DeadlockError, ring, "ring:8", **{"link.channels": "rendezvous"})
    assert "0 -> 1 -> 2 -> 3 -> 4 -> 5 -> 6 -> 7 -> 0" in text
    for node in range(8):
        assert f"node {node}, {line_in(ring, 1)}: waits for node {(node + 1) % 8} to take" in text


def test_machine_code_that_waits_for_a_halted_node():
    builder, code = start("ring:3")
    with code.when(code.id, "==", 2):
        line = next_line()
        code.receive(code.tensor(1), 0, 5)
    assert failure(nm.DeadlockError, builder).splitlines() == [
        "deadlock: 1 node cannot go on",
        f"  node 2, {line}: waits to receive from node 0, tag 5 (which has halted)",
    ]


def test_a_large_deadlock_stays_short():
    builder, code = start("torus:32x32")
    code.receive(code.tensor(1), code.next)
    text = failure(nm.DeadlockError, builder)
    assert "a cycle of 1,024" in text
    assert text.endswith("and 1,008 more")


def test_waiting_for_a_simpy_event_for_ever_is_a_deadlock():
    def program(node):
        yield node.env.event()

    text = python_failure(nm.DeadlockError, program)
    assert f"node 1, {line_in(program, 1)}: waits for a SimPy event" in text


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda c: c.copy(c.tensor(4, name="x")[c.variable(4)], 1), "reaches outside tensor 'x'"),
        (lambda c: c.copy(c.tensor(4)[c.variable(-1)], 1), "bad address"),
        (lambda c: c.copy(c.tensor(4)[c.variable(2**62)], 1), "bad address"),
        (lambda c: c.copy(c.tensor(4).window(0, c.variable(-1)), 1), "bad address"),
        (lambda c: c.copy(c.constant([1.0], "w"), 1), "writes to the read-only tensor 'w'"),
        (lambda c: c.copy(c.tensor(2**26, name="big"), 1), "memory exhausted: tensor 'big' needs"),
        (lambda c: c.send(c.tensor(1), 2), "no node 2; the nodes are 0 to 1"),
        (lambda c: c.receive(c.tensor(1), 0, c.variable(-1)), "tag -1"),
        (lambda c: c.variable(1) // 0, "division by zero"),
        (lambda c: c.load(c.tensor(1)), "one integer element"),
        (lambda c: c.store(c.tensor(1, "int8"), 128), "128 does not fit"),
        (lambda c: c.gather(c.tensor(1), c.tensor(2), c.constant([2])), "outside"),
        (lambda c: (c.post(c.tensor(2), c.id), c.receive(c.tensor(3), c.id)), "is 8 bytes of"),
        (lambda c: (c.post(c.tensor(1), c.id), c.receive(c.tensor(1, "int32"), c.id)), "of int32"),
    ],
)
def test_a_trap_names_node_line_and_cause(write, cause):
    builder, code = start()
    with code.when(code.id, "==", 1):
        write(code)
    text = failure(nm.TrapError, builder)
    assert f"node 1, {line_in(write, 0)} (" in text
    assert cause in text


def test_the_earliest_trap_is_reported():
    builder, code = start("ring:4")
    code.emit("sleep", (code.id - 2) * (code.id - 2) * 1000)
    code.emit("trap", code.id)
    assert "node 2" in failure(nm.TrapError, builder)


def with_code(builder, words):
    image = builder.image()
    section = dataclasses.replace(image.sections[0], code=np.array(words, np.int64))
    return dataclasses.replace(image, sections=(section,))


def test_an_illegal_instruction_traps_when_it_is_reached():
    builder, code = start()
    code.variable(1)
    line = next_line()
    code.variable(2)
    words = builder.image().sections[0].code.tolist()
    words[3] = 0xFF
    text = failure(nm.TrapError, builder, with_code(builder, words))
    assert f"node 0, {line} (not an instruction): illegal instruction" in text


def test_damaged_code_ends_in_a_result_or_a_clear_failure():
    builder, code = start()
    x, cell = code.tensor((4, 4)), code.tensor(1, "int16")
    code.matmul(x, x, x)
    code.store(cell, code.id)
    code.post(x[code.load(cell)], code.next)
    code.receive(x[:, 0], code.previous)
    code.reduce("argmax", cell, x)
    code.gather(x[:1], x, cell)
    sound, rng, outcomes = builder.image().sections[0].code.tolist(), random.Random(0), set()
    for _ in range(400):
        words = list(sound)
        position = rng.randrange(len(words))
        flipped = words[position] ^ 1 << rng.randrange(16)
        words[position] = rng.choice([flipped, -1, 2**63 - 1, -(2**63), 2**49])
        try:
            outcomes.add(type(simulate(builder.settings, with_code(builder, words))))
        except nm.MachineError as error:
            outcomes.add(type(error))
    assert outcomes == {nm.Result, nm.TrapError, nm.DeadlockError}


@pytest.mark.parametrize(("pause_ns", "fits"), [(839, False), (840, True)])
def test_a_message_holds_its_senders_memory_until_it_has_left(pause_ns, fits):
    def program(node):
        for _ in range(2):
            if node.id == 0:
                yield node.send(1, bytes(1024))  # Four packets, which take 1,040 ns.
                yield node.sleep(pause_ns)
            else:
                yield node.receive(0)

    machine = nm.Machine(topology="ring:2", settings={"node.memory_kib": 1})
    if fits:
        assert machine.run(program).nodes.peak_memory_bytes.tolist() == [1024, 1024]
    else:
        with pytest.raises(nm.TrapError, match=r"node 0, .*a message to send needs 1,024 bytes"):
            machine.run(program)


def test_unread_messages_exhaust_their_receiver():
    def program(node):
        for _ in range(3 * (node.id == 0)):
            yield node.send(1, bytes(512))
            yield node.sleep(1000)

    text = python_failure(nm.TrapError, program, **{"node.memory_kib": 1})
    assert "node 1" in text
    assert "an unread message from node 0 needs 512 bytes, and 1,024 of 1,024" in text


def forgets_then_goes_on(node):
    node.send(0, 1)
    yield node.receive()


def forgets_at_the_end(node):
    node.coprocessor.dot([1.0], [1.0])
    yield from ()


def uses_the_event_as_a_value(node):
    x = node.receive()
    yield node.send(0, x * 2)


@pytest.mark.parametrize(
    "program", [forgets_then_goes_on, forgets_at_the_end, uses_the_event_as_a_value]
)
def test_a_forgotten_yield_names_its_line(program):
    text = python_failure(nm.ProgramError, program)
    assert text.startswith(f"node 0, {line_in(program, 1)}: ")
    assert "put `yield` before it" in text


def test_yielding_a_generator_suggests_yield_from():
    def program(node):
        yield forgets_at_the_end(node)

    text = python_failure(nm.ProgramError, program)
    assert line_in(program, 1) in text
    assert "yield from" in text


def test_an_exception_ends_a_run_that_would_go_on_for_ever():
    def program(node):
        yield node.work(1)
        while 1 / (node.id - 1):
            yield node.work(1)

    text = python_failure(nm.ProgramError, program)
    assert text == f"node 1, {line_in(program, 2)}: ZeroDivisionError: division by zero"


def test_an_exception_in_a_spawned_process_is_reported():
    def child(env):
        yield env.timeout(5)
        raise KeyError("lost")

    def program(node):
        node.env.process(child(node.env))
        yield node.work(1)

    assert f"{line_in(child, 2)}: KeyError: 'lost'" in python_failure(nm.ProgramError, program)


@pytest.mark.parametrize("role", ["nodes", "processes"])
def test_a_node_that_exits_fails_the_run_and_not_the_process(role):
    def leaving(node):
        yield node.sleep(1)
        raise SystemExit(0)

    with pytest.raises(nm.ProgramError, match=rf"node 15, {line_in(leaving, 2)}: .*exit\(0\)"):
        nm.Machine().run("ring", **{role: {15: leaving}})


def test_a_spawned_process_that_exits_fails_the_run_and_not_the_process():
    def child(env):
        yield env.timeout(5)
        raise SystemExit(0)

    def program(node):
        node.env.process(child(node.env))
        yield node.work(1)

    expected = f"{line_in(child, 2)}: the program called sys.exit(0)"
    assert expected in python_failure(nm.ProgramError, program)
