import pytest
from support.commands import run_command

import neuromachine as nm
from neuromachine.isa.assembler import assemble
from neuromachine.machine.values import parse_time_ps

# Node 0 spins, 1 and 2 pass a message for ever, 3 multiplies, 4 waits and 5 halts.
ENDLESS = """.tensor x: float32[64, 64]
        branch.eq id, 0, spin
        branch.eq id, 3, work
        branch.eq id, 5, done
        branch.eq id, 4, wait
        sub r0, 3, id
talk:   post x[0], r0
        receive x[0], r0
        jump talk
spin:   add r1, r1, 1
        jump spin
work:   matmul x, x, x
        jump work
wait:   receive x, 5
done:
"""
DAY_NS = 86400 * 10**9


def machine(topology="ring:6", **settings):
    return nm.Machine(topology=topology, settings={"host.preloaded": True} | settings)


def overtime(program, on=None, **options):
    with pytest.raises(nm.TimeLimitError) as caught:
        (on or machine()).run(program, **options)
    return str(caught.value)


@pytest.mark.parametrize("direct", [True, False])
def test_an_endless_program_is_ended_and_its_nodes_are_named(direct):
    lines = overtime(assemble(ENDLESS, "e.asm"), max_time="100us", direct=direct).splitlines()
    assert lines[0].startswith("the run has not ended at 100,000,000 ps (--max-time)")
    # The first branch and 10,000 more cycles begin by 100 µs, which is 5,000 rounds of the loop.
    assert "  node 0, e.asm:10: runs" in lines
    assert "  node 3, e.asm:12: runs" in lines
    assert lines[-1] == "  node 4, e.asm:14: waits to receive from node 5"
    assert len(lines) == 6


@pytest.mark.parametrize(("switching", "ranks"), [("cut-through", 3), ("wormhole", 2)])
def test_the_message_is_the_same_on_any_number_of_ranks(tmp_path, switching, ranks):
    (tmp_path / "e.asm").write_text(ENDLESS)
    alone = nm.Machine(topology="ring:6", settings={"link.switching": switching})
    expected = overtime(tmp_path / "e.asm", alone, max_time="123.4us")
    line = f"run e.asm --topology ring:6 --set link.switching={switching} --max-time 123.4us"
    finished = run_command(*line.split(), ranks=ranks, cwd=tmp_path)
    assert finished.returncode == 1
    assert finished.stderr.count(f"error: {expected}\n") == 1


@pytest.mark.parametrize("program", ["ring", "mlp", assemble(".tensor x: int8[900]\npost x, next")])
@pytest.mark.parametrize(
    "link",
    [{}, {"switching": "wormhole"}, {"routing": "adaptive"}, {"acknowledge": "overlapped"}],
    ids=["plain", "wormhole", "adaptive", "acknowledged"],
)
def test_a_run_may_end_at_the_limit_but_not_after_it(program, link):
    loading = nm.Machine(topology="ring:2", settings={"link": link})
    result = loading.run(program)
    assert loading.run(program, max_time=f"{result.time_ps}ps").time_ps == result.time_ps
    assert "not ended" in overtime(program, loading, max_time=f"{result.time_ps - 1}ps")


def test_a_long_loading_is_named():
    assert "loading alone takes" in overtime("ring", nm.Machine(), max_time="1ns")


def test_python_nodes_and_processes_are_ended():
    def endless(node):
        while True:
            yield node.work(7)

    def clock(node):
        while True:
            yield node.env.timeout(10**6)

    line = endless.__code__.co_firstlineno + 2
    assert f"node 5, test_max_time.py:{line}: runs" in overtime(endless, max_time="5us")
    assert "SimPy processes" in overtime(assemble("halt"), max_time="5us", processes={0: clock})


def test_a_deadlock_before_the_limit_stays_a_deadlock():
    with pytest.raises(nm.DeadlockError):
        machine().run(assemble(".tensor x: int8\nreceive x, any"), max_time="1s")


def test_arithmetic_that_would_end_after_the_limit_is_not_done():
    text = ".tensor x: float32\nreduce.sum x, x.broadcast_to(2**40), axis=0"
    assert "6 running" in overtime(assemble(text), max_time="1ms")


@pytest.mark.parametrize(
    ("text", "ps"), [("20us", 2 * 10**7), ("0.0001 NS", 1), ("1e-3s", 10**9), ("2µs", 2 * 10**6)]
)
def test_times_have_units(text, ps):
    assert parse_time_ps("t", text) == ps


@pytest.mark.parametrize("text", [20, "20", "-1us", "1h", "us", "1e999999999s"])
def test_other_times_are_refused(text):
    with pytest.raises(nm.InputError, match="such as 20us"):
        machine().run("ring", max_time=text)


def sleeper(node):
    yield node.sleep(30 * DAY_NS)


@pytest.mark.parametrize(
    "program",
    [
        assemble(f"again: sleep {DAY_NS}\njump again"),
        assemble(f"sleep {2**63 - 1}"),
        assemble(f"sleep {2**61 // 1000 - 11}\nadd r0, 1, 1"),
        assemble(f".tensor x: int8\nsleep {2**61 // 1000 - 11}\npost x, id"),
        sleeper,
    ],
)
def test_the_end_of_the_clock_is_reported(program):
    with pytest.raises(nm.InputError, match="outlasts the simulator's clock"):
        machine().run(program)


def test_a_layers_times_add_up_beyond_64_bits():
    text = f"""
    .tensor x: int8
    .layer "wait"
        branch.ne id, 0, wait
        sleep {20 * DAY_NS}
    l:  post x, r0
        loop r0, nodes, l
    wait: receive x, 0
    """
    result = machine("ring:16").run(assemble(text))
    assert result.layers[0].wait_ps == sum(result.nodes.wait_ps[1:].tolist()) > 2**64
    assert "Time" in nm.summary(result)
