"""The debugger from Python, against times worked out by hand. A cycle is 10 ns."""

import signal

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.debugger import NodeState, Stop
from neuromachine.isa.assembler import assemble

NS = 1000
PAIR = """
.nodes 0
.tensor x: int32[2, 64]
        set r0, 7               ; 0 to 10
        div r1, r0, 2           ; to 90
fill:   enumerate x, r0         ; to 150
        send x[1], 1, 5         ; to 350, and arrives at 710
        sleep 1000              ; to 1360
        halt                    ; to 1370
.nodes 1
.tensor y: int32[64]
        receive y, 0, 5         ; pays until 200
count:  loop r0, 3, count       ; 710 to 740
        halt
"""


def debug(program, script, settings=None, **options):
    machine = nm.Machine(topology="ring:2", settings={"host.preloaded": True, **(settings or {})})
    image = assemble(program, "pair.asm") if isinstance(program, str) else program
    return machine.run(image, debug=script, **options)


def go(debugger, time_ps):
    debugger.break_at_time(f"{time_ps}ps")
    assert debugger.resume() == Stop("time", time_ps)
    return debugger


def test_an_instruction_takes_effect_when_it_ends_and_no_sooner():
    def script(d):
        assert d.stop == Stop("start", 0)
        assert go(d, 10 * NS - 1).registers(0)["r0"] == 0
        assert go(d, 10 * NS).registers(0)["r0"] == 7
        assert go(d, 90 * NS - 1).registers(0)["r1"] == 0
        assert d.state(0) == NodeState(0, "running", 1, "pair.asm:5", 90 * NS)
        assert not go(d, 150 * NS - 1).tensor(0, "x").any()
        assert d.state(0).until_ps == 150 * NS
        assert go(d, 150 * NS).tensor(0, "x").tolist() == np.arange(7, 135).reshape(2, 64).tolist()
        assert go(d, 200 * NS - 1).state(1).activity == "running"
        assert go(d, 200 * NS).state(1) == NodeState(1, "receiving", 0, "pair.asm:12", None, 0, 5)
        assert go(d, 350 * NS - 1).in_flight() == []
        (message,) = go(d, 710 * NS - 1).in_flight()
        assert message[:5] == (0, 1, 5, 350 * NS, 256)
        assert message.values.tolist() == list(range(71, 135))
        assert not d.tensor(1, "y").any()
        assert go(d, 710 * NS).tensor(1, "y[::-32]").tolist() == [134, 102]
        assert go(d, 725 * NS).registers(1)["r0"] == 1
        assert d.state(0) == NodeState(0, "running", 4, "pair.asm:8", 1360 * NS)
        go(d, 1370 * NS - 1)
        assert [d.state(n).activity for n in d.nodes] == ["running", "halted"]
        assert d.resume() == d.resume() == d.step(0) == Stop("end", 1370 * NS)

    assert debug(PAIR, script).time_ps == 1370 * NS


def test_steps_end_with_each_instruction_of_the_node():
    def script(d):
        stops = [d.step(1) for _ in range(5)]
        assert stops == [Stop("step", time * NS, (1,)) for time in (710, 720, 730, 740, 750)]
        with pytest.raises(nm.InputError, match="halted"):
            d.step(1)

    debug(PAIR, script)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"place": "fill"}, [(90, (0,))]),
        ({"place": "count"}, [(710, (1,)), (720, (1,)), (730, (1,))]),
        ({"place": "some/folder/pair.asm:7"}, [(150, (0,))]),
        ({"place": "7"}, [(150, (0,))]),
        ({"place": "L0"}, [(0, (0, 1))]),
        ({"place": "L2", "node": 1}, [(740, (1,))]),
        ({"node": 0}, [(time, (0,)) for time in (0, 10, 90, 150, 350, 1360)]),
    ],
)
def test_breakpoints(where, expected):
    def script(d):
        d.break_at(**where)
        for time_ns, nodes in expected:
            assert d.resume() == Stop("breakpoint", time_ns * NS, nodes)
            assert {d.state(node).activity for node in nodes} == {"ready"}
        assert d.resume().reason == "end"

    debug(PAIR, script)


def test_a_step_gives_way_to_a_breakpoint_until_that_is_deleted():
    def script(d):
        fill, count = d.break_at("fill"), d.break_at("count")
        assert d.step(1) == Stop("breakpoint", 90 * NS, (0,))
        assert d.step(1) == Stop("breakpoint", 710 * NS, (1,))
        d.delete(count)
        assert d.step(1) == Stop("step", 720 * NS, (1,))
        assert list(d.breakpoints) == [fill]

    debug(PAIR, script)


def test_the_host_steps_although_its_instructions_take_no_time():
    program = """
    .nodes 0, 1
    .tensor share: int8[3, 2] = shares([[1, 2], [3, 4], [5, 6]], [[7, 8]])
        sleep 50
    .host
    .input x: int8[samples, 2] = [[1, 2], [3, 4], [5, 6]]
        set r0, 1
        set r0, 2
    """

    def script(d):
        for value in (1, 2):
            assert d.step(nm.HOST) == Stop("step", 0, (nm.HOST,))
            assert d.registers(nm.HOST)["r0"] == value
        assert d.step(nm.HOST).reason == "step"
        assert d.state(nm.HOST).activity == "halted"
        assert d.tensor(nm.HOST, "x[r0]").tolist() == [5, 6]
        assert d.tensor(1, "share").tolist() == [[7, 8]]
        with pytest.raises(nm.InputError, match="reaches elements 2 to 3 of a tensor of 2"):
            d.tensor(1, "share[id]")

    debug(program, script)


def failing(program, script, settings=None, **options):
    """The stop at a failure must tell what the run raises, with a debugger and without."""
    stops = []

    def look(debugger):
        stops.append(debugger.resume())
        script(debugger)

    for each in (look, None):
        with pytest.raises(nm.MachineError) as caught:
            debug(program, each, settings, **options)
        assert str(caught.value).partition("\nThe machine has the fault")[0] == stops[0].message
    return stops[0]


def test_a_trap_stops_the_other_nodes_at_its_time():
    def script(d):
        assert d.state(0).activity == "trapped"
        assert d.registers(1)["r0"] == 9

    program = ".nodes 0\nset r0, 1\ndiv r0, r0, r1\n.nodes 1\nagain: loop r0, 1000, again"
    assert failing(program, script)[:3] == ("failure", 90 * NS, (0,))


def test_a_trap_does_not_show_before_its_time():
    def script(d):
        assert go(d, 100 * NS).state(0).activity == "running"
        assert d.resume().time_ps == 200 * NS

    with pytest.raises(nm.TrapError, match="no node 9"):
        debug(".tensor x: int8\nreceive x, 9", script)


def test_a_node_whose_inbox_overflows_is_shown_as_it_was():
    program = """
    .nodes 0
    .tensor x: int8[900]
        send x, 1               ; arrives at 200 + 916 + 100
    .nodes 1
    .tensor y: int16[600]
    again: store y[0], r0
        loop r0, 500, again
        receive y, 1
    """

    def script(d):
        assert d.state(1)[1:3] == ("trapped", 0)
        assert (d.registers(1)["r0"], d.tensor(1, "y[0]")) == (40, 39)

    assert failing(program, script, {"node.memory_kib": 2}).time_ps == 1216 * NS


def test_a_deadlock_leaves_the_unread_messages_to_see():
    def script(d):
        assert [d.state(node).activity for node in d.nodes] == ["sending"] * 2
        assert [each[:2] for each in d.inbox(0)] == [(1, 0)]

    program = ".tensor x: int8\nsend x, next\nreceive x, previous"
    stop = failing(program, script, {"link.channels": "rendezvous"})
    assert stop[:3] == ("failure", 305 * NS, (0, 1))


def test_a_node_that_dies_at_work_stops_the_machine_then():
    def script(d):
        assert [d.state(node).activity for node in d.nodes] == ["running", "dead"]
        assert d.registers(0)["r0"] == d.registers(1)["r0"] == 55

    stop = failing("again: loop r0, 1000, again", script, {"faults": ["node:1@555ns"]})
    assert stop[:3] == ("failure", 555 * NS, (1,))


def test_the_time_limit_is_a_stop():
    def script(d):
        assert d.registers(0)["r0"] == 100

    program = "again: loop r0, 1000, again"
    assert failing(program, script, max_time="1005ns").time_ps == 1005 * NS


def test_a_timing_only_run_does_not_make_values_up():
    def script(d):
        assert go(d, 400 * NS).in_flight()[0].values is None
        with pytest.raises(nm.InputError, match="timing-only"):
            d.tensor(0, "x")

    debug(PAIR, script, timing_only=True)


def relay(node):
    total = np.zeros(2, np.float16)
    for lap in range(2):
        yield node.post(node.next, [node.id, lap])
        total += yield node.receive(node.previous)
    return total.tolist()


def test_python_nodes_stop_at_their_operations_and_show_their_variables():
    line = f"test_debugger.py:{relay.__code__.co_firstlineno + 3}"

    def script(d):
        number = d.break_at(line, node=0)
        assert d.resume() == Stop("breakpoint", 0, (0,))
        assert d.step(0) == Stop("step", 200 * NS, (0,))
        assert [each.values.tolist() for each in d.in_flight()] == [[0, 0], [1, 0]]
        assert d.resume() == Stop("breakpoint", 400 * NS, (0,))
        assert d.state(0) == NodeState(0, "running", None, line)
        assert (d.registers(0), d.tensor(0, "total[:1]").tolist()) == ({"lap": 1}, [1])
        d.tensor(0, "total")[:] = 99
        d.delete(number)

    assert debug(relay, script).returns == [[2, 1], [0, 1]]


def test_an_exception_in_a_python_node_is_a_stop():
    def divide(node):
        yield node.work(3 + node.id)
        yield node.work(1 // node.id)

    assert failing(divide, lambda d: None)[:3] == ("failure", 30 * NS, (0,))


def pressing_ctrl_c(times):
    def press(node):
        yield node.sleep(105)
        for _ in range(times):
            signal.raise_signal(signal.SIGINT)

    return {0: press}


def test_ctrl_c_comes_out_at_a_stop_from_which_the_run_can_go_on():
    def script(d):
        with pytest.raises(KeyboardInterrupt):
            d.resume()
        assert d.stop.reason == "interrupt"
        assert d.registers(0)["r0"] == d.stop.time_ps // (10 * NS) < 2_000_000

    result = debug("again: loop r0, 2000000, again", script, processes=pressing_ctrl_c(1))
    assert result.time_ps == 2_000_001 * 10 * NS
