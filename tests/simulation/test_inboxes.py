"""Inboxes that are short enough to search, and those that are not."""

import numpy as np
import pytest

import neuromachine as nm

NODES, GAP_PS = 4, 10**7  # Time enough for any message to arrive.
PRELOADED = {"host.preloaded": True}


def history(rng, tag_count):
    """Sends and receives as (source, tag, number), and the numbers that a plain list would give."""
    steps, unread, expected = [], [], []
    for size in rng.permutation([3, 15, 40, 150]):
        for odds_of_sending in (0.85, 0.15):
            while len(unread) < size if odds_of_sending > 0.5 else unread:
                if not unread or rng.random() < odds_of_sending:
                    steps.append((rng.integers(NODES), rng.integers(tag_count), len(steps)))
                    unread.append(steps[-1])
                    continue
                source, tag, _ = unread[rng.integers(len(unread))]
                source = rng.choice([source, nm.ANY])
                taken = next(m for m in unread if m[1] == tag and source in (m[0], nm.ANY))
                unread.remove(taken)
                steps.append((source, tag, None))
                expected.append(taken[2])
    return steps, expected


@pytest.mark.parametrize("tag_count", [1, 3, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_an_inbox_that_fills_and_empties_gives_what_a_plain_list_would(seed, tag_count):
    steps, expected = history(np.random.default_rng(seed), tag_count)

    def program(node):
        numbers = []
        for turn, (source, tag, number) in enumerate(steps):
            if node.id == (0 if number is None else source):
                yield node.env.timeout(turn * GAP_PS - node.env.now)
                if number is None:
                    numbers.append(int((yield node.receive(source, tag))))
                else:
                    yield node.post(0, number, tag)
        return numbers

    machine = nm.Machine(topology=f"ring:{NODES}", settings=PRELOADED)
    assert machine.run(program).returns[0] == expected


def test_a_message_to_oneself_takes_its_place_in_a_long_inbox():
    def program(node):
        for _ in range(30 * (node.id == 1)):
            yield node.post(1, 0, 9)
        # Node 2's message and the signals all arrive at the instant at which node 1 searches.
        if node.id == 2:
            yield node.env.timeout(GAP_PS - 308_000)
            yield node.post(1, np.int32(2))
        if node.id == 1:
            yield node.env.timeout(GAP_PS - 200_000 - node.env.now)
            yield node.receive(1, 7)
            yield node.sleep(1000)
            return [int((yield node.receive())), int((yield node.receive()))]
        return None

    def beside(node):
        yield node.env.timeout(GAP_PS)
        node.signal(np.int32(1))
        node.signal(0, 7)

    machine = nm.Machine(topology="grid:3", settings=PRELOADED)
    assert machine.run(program, processes={1: beside}).returns[1] == [1, 2]


def test_the_debugger_shows_a_long_inbox_in_order_of_delivery(tmp_path):
    (tmp_path / "hoard.asm").write_text("""
    .tensor x: int8
    again:  mod r1, r0, 5
            post x, id, r1
            loop r0, 50, again
            post x, id, 5
            receive x, id, 5
            post x, id, 1
            sleep 1000
            halt
    """)
    seen = []

    def script(debugger):
        debugger.break_at_time("16us")
        debugger.resume()
        seen.extend(message.tag for message in debugger.inbox(0))

    nm.Machine(topology="grid:1", settings=PRELOADED).run(tmp_path / "hoard.asm", debug=script)
    assert seen == [0, 1, 2, 3, 4] * 10 + [1]
