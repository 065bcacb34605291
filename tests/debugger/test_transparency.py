"""Debugging changes no result, and what it shows does not depend on how it got there."""

import random
from functools import partial

import numpy as np
import pytest
from support import damage, scenarios

import neuromachine as nm
from neuromachine.debugger import Debugger
from neuromachine.simulation import simulate


def meddle(debugger, seed):
    """Stop in every way at random, look at everything, and leave at any point."""
    rng = random.Random(seed)
    for _ in range(rng.choice([0, 5, 60])):
        node = rng.choice(debugger.nodes)
        action = rng.choice(["step", "step", "time", "place", "node", "delete"])
        if action == "step" and debugger.state(node).activity not in ("idle", "halted", "dead"):
            debugger.step(node)
        elif action == "time":
            debugger.break_at_time(f"+{rng.choice([1, 10, 333, 5000])}ns")
            debugger.resume()
        elif action == "place" and (code := debugger.code(node)):
            debugger.break_at(f"L{rng.randrange(code.length)}")
            debugger.resume()
        elif action == "node":
            debugger.break_at(node=node)
        elif debugger.breakpoints:
            debugger.delete(rng.choice(list(debugger.breakpoints)))
        picture(debugger, [node])


def picture(debugger, nodes):
    def plain(messages):
        return sorted(repr(each) for each in messages)

    return plain(debugger.in_flight()), [
        (
            debugger.state(node),
            debugger.registers(node),
            {name: debugger.tensor(node, name).tobytes() for name in debugger.tensors(node)},
            plain(debugger.inbox(node)),
        )
        for node in nodes
    ]


def debugged(monkeypatch, script, **options):
    debug = script and partial(Debugger.attach, script)
    monkeypatch.setattr(scenarios, "simulate", partial(simulate, debug=debug, **options))


@pytest.mark.parametrize(
    ("scenario", "seeds"),
    [
        (scenarios.program_scenario, range(24)),
        (scenarios.overflow_scenario, range(12)),
        (scenarios.wormhole_scenario, [1, 2, 4, 5]),
        (damage.program_scenario, range(16)),
    ],
)
def test_a_debugged_run_ends_as_a_plain_one(monkeypatch, scenario, seeds):
    plain = [scenarios.digest(scenario, seed) for seed in seeds]
    for seed, expected in zip(seeds, plain, strict=True):
        debugged(monkeypatch, partial(meddle, seed=seed))
        assert scenarios.digest(scenario, seed) == expected, seed


@pytest.mark.parametrize("seed", range(8))
def test_a_time_limit_ends_a_debugged_run_as_a_plain_one(monkeypatch, seed):
    limit_ps = scenarios.program_scenario(seed).time_ps - 123_456
    debugged(monkeypatch, None, max_time_ps=limit_ps)
    expected = scenarios.digest(scenarios.program_scenario, seed)
    assert expected.startswith("TimeLimitError")
    debugged(monkeypatch, Debugger.resume, max_time_ps=limit_ps)
    assert scenarios.digest(scenarios.program_scenario, seed) == expected


@pytest.mark.parametrize("seed", range(10))
def test_the_state_at_a_time_does_not_depend_on_earlier_stops(monkeypatch, seed):
    phases = scenarios.program_scenario(seed).phases
    time_ps, pictures = phases.load_ps + phases.solve_ps // 3, []

    def look(debugger, stepped):
        debugger.break_at_time(f"{time_ps}ps")
        for node in stepped:
            debugger.break_at(node=node)
        while debugger.resume().reason == "breakpoint":
            assert debugger.stop.time_ps <= time_ps
            if debugger.stop.time_ps == time_ps:
                debugger.breakpoints.clear()
        pictures.append((debugger.stop, picture(debugger, debugger.nodes)))

    for stepped in ([], [nm.HOST, 0]):
        debugged(monkeypatch, partial(look, stepped=stepped))
        scenarios.program_scenario(seed)
    assert pictures[0] == pictures[1]
    assert pictures[0][0][:2] == ("time", time_ps)


LINKS = [
    {},
    {"link.switching": "cut-through"},
    {"link.routing": "adaptive"},
    {"link.acknowledge": "overlapped"},
    {"link.switching": "wormhole"},
]


@pytest.mark.parametrize("links", LINKS, ids=str)
def test_every_message_is_in_flight_from_its_sending_to_its_delivery(links):
    """A replay of the same messages gives the times of delivery."""
    machine = nm.Machine(topology="grid:4", settings={"host.preloaded": True, **links})
    builder = nm.Builder(machine.settings)
    code = builder.code(0)
    for tag in range(3):
        code.post(code.tensor(200), 3, tag)
    sent_ps = 200_000 * np.arange(1, 4)
    delivered_ps = machine.replay([(time // 1000, 0, 3, 800) for time in sent_ps]).delivered_ps

    def follow(debugger):
        edges = np.concatenate([sent_ps, delivered_ps[:2]])
        for time in sorted({*edges, *edges - 1, *range(1, delivered_ps[2], delivered_ps[2] // 40)}):
            debugger.break_at_time(f"{time}ps")
            assert debugger.resume().time_ps == time
            flying = np.flatnonzero((sent_ps <= time) & (time < delivered_ps))
            assert [(x.tag, x.time_ps) for x in debugger.in_flight()] == [
                (tag, sent_ps[tag]) for tag in flying
            ]
            assert [x.time_ps for x in debugger.inbox(3)] == [*delivered_ps[delivered_ps <= time]]

    machine.run(builder.image(), debug=follow)


@pytest.mark.parametrize(
    ("timing_only", "faults"), [(True, []), (False, []), (False, ["bits:40@5us", "drift:0.1:0"])]
)
def test_a_model_gives_the_same_result(timing_only, faults):
    machine = nm.Machine(topology="grid:2x2", faults=faults)
    run = partial(machine.run, "mlp", params={"layers": [16, 8, 4]}, timing_only=timing_only)

    def visit_layers(debugger):
        debugger.break_at(layer="dense2")
        assert debugger.resume().reason == "breakpoint"
        assert debugger.state(debugger.stop.nodes[0]).source == "layer dense2"
        while not debugger.resume().is_final:
            pass

    assert scenarios.digest(partial(run, debug=visit_layers)) == scenarios.digest(run)
