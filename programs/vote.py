"""Runs replicas of a threshold network on separate nodes, and takes their majority's answer."""

from typing import Annotated, Any

from msgspec import Meta

import neuromachine as nm
from neuromachine.programs._bench import RELIABILITY_EXAMPLE, Bench
from neuromachine.programs._cases import Teams
from neuromachine.programs._network import require_voice

MOST_REPLICAS = 99
VOTES = 100_000  # By default there are enough trials for this many.
BALLOT, TOTALS = 0, 1
SILENT_VOTER = "this node is silent, and it holds a voter, whose failure no vote can mask"


def build(
    job: nm.Job,
    *,
    replicas: Annotated[int, Meta(ge=1, le=MOST_REPLICAS)] = 3,
    faulty: tuple[nm.Whole, ...] = (0,),
    p: nm.Fraction = 0.9,
    trials: nm.Rows | None = None,
) -> nm.Image:
    """The `faulty` replicas get the faults. In the trials, an answer survives with chance `p`."""
    if replicas % 2 == 0:
        raise nm.InputError(f"replicas must be odd, so that no vote is tied, and not {replicas}")
    if (last := max(faulty, default=0)) >= replicas:
        raise nm.InputError(f"faulty must name replicas from 0 to {replicas - 1}, not {last}")
    bench = Bench(job, RELIABILITY_EXAMPLE)
    code, plan = bench.code, bench.plan
    trials = trials or -(-VOTES // plan.cases)
    teams, (_, x) = Teams(code, plan, replicas + 1), bench.all_cases()
    # The first vote is on the replicas' own answers, and the others are the trials.
    ballot, tally = (teams.cases.tensor(1 + trials, plan.outputs, dtype="int8") for _ in range(2))
    wrong, reliability = code.tensor((2, replicas + 1), "int64"), code.tensor(replicas + 1)

    with teams.working():
        paths = teams.cases.paths(teams.of(x))
        with (
            code.layer("replicas"),
            code.repeat(replicas) as replica,
            code.when(code.id, "==", teams.first + replica % teams.size),
        ):
            cast(teams, ballot, answer(bench, paths, replica, faulty), p)
        with code.layer("voter"), code.when(code.id, "==", teams.last):
            count(teams, ballot, tally, bench.healthy.run(paths), wrong)
            add_up(teams, wrong)
            code.lane("sub", reliability, votes := trials * plan.cases, wrong[1])
            code.lane("div", reliability, reliability, votes)
            require_voice(code, SILENT_VOTER)

    teams.collect(bench.builder, "y", tally[0].T)
    bench.collect("wrong", wrong[0], root=teams.size - 1)
    bench.collect("reliability", reliability, root=teams.size - 1)
    bench.builder.notes["votes"] = votes
    return bench.builder.image()


def answer(bench: Bench, paths: nm.View, replica: nm.Variable, faulty: tuple[int, ...]) -> nm.View:
    if not bench.damaged:
        return bench.healthy.run(paths)
    code = bench.code
    has_faults = code.load(code.constant([n in faulty for n in range(MOST_REPLICAS)])[replica])
    for flag, network in enumerate((bench.healthy, bench.damaged)):
        with code.when(has_faults, "==", flag):
            answers = network.run(paths)
    return answers


def cast(teams: Teams, ballot: nm.View, answers: nm.View, p: float) -> None:
    """Send the voter these answers, and for each trial a copy with some of them inverted."""
    code, fails = teams.code, teams.cases.tensor(ballot[:, 0, 0].size, 1)
    code.random(fails[1:])
    code.compare(fails[1:], fails[1:], ">=", p)
    code.compare(ballot, answers, "!=", fails)
    code.post(ballot, teams.last, BALLOT)


def count(teams: Teams, ballot: nm.View, tally: nm.View, right: nm.View, wrong: nm.View) -> None:
    """The voter is a neuron of unit weights. It has the last column of `wrong`."""
    code, replicas = teams.code, wrong[0].size - 1

    def judge(answers: nm.View, column: nm.View) -> None:
        errors = teams.cases.differ(answers, right)
        code.reduce("sum", column[0], errors[0])
        code.reduce("sum", column[1], errors[1:])

    with code.repeat(replicas) as replica:
        code.receive(ballot, teams.first + replica % teams.size, BALLOT)
        code.lane("add", tally, tally, ballot)
        judge(ballot, wrong[:, replica])
    code.compare(tally, tally, ">", replicas // 2)
    judge(tally, wrong[:, -1])


def add_up(teams: Teams, x: nm.View) -> None:
    """Sum `x` on the first voter. A collective would pass through replicas, which may be faulty."""
    code, other = teams.code, teams.code.tensor(x.fixed_shape, x.dtype)
    with code.when(teams.team, ">", 0):
        code.post(x, teams.size - 1, TOTALS)
    with code.when(teams.team, "==", 0), code.repeat(teams.split.nodes - 1):
        code.receive(other, nm.ANY, TOTALS)
        code.lane("add", x, x, other)


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    *replicas_wrong, wrong = outputs["wrong"].tolist()
    *replicas_reliability, reliability = outputs["reliability"].tolist()
    return {
        "wrong_in_replicas": replicas_wrong,
        "wrong_after_vote": wrong,
        "reliability_of_replicas": replicas_reliability,
        "reliability": reliability,
    }
