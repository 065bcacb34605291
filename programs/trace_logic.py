"""Compiles logical rules to a network of threshold neurons, and traces what fires."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._rules import Network

TEXT_INPUTS = ("rules",)

EXAMPLE = nm.Text("""
((X1 & X7) & (X3 & X5)) & (X10 & X13) -> R1
((X1 & X7) & (X4 & X6)) & (X2 & X12 & X14) -> R2
""")
MOST_FACTS_IN_A_TRUTH_TABLE = 16
MOST_UNITS = 10_000


def build(job: nm.Job) -> nm.Image:
    """Without `facts`, the cases are all that there can be."""
    if job.inputs and not job.texts:
        raise nm.InputError("missing: rules; add --input rules=FILE")
    network = Network(job.texts.get("rules", EXAMPLE))
    header = next(iter(job.titles.values()), [])
    columns = fact_columns(network, header)
    form = nm.Input("cases? facts", "int8", among=(0, 1))
    data = nm.take_inputs(job, lambda random: truth_table(len(columns)), facts=form)
    cases, width = data["facts"].shape
    if width != len(columns):
        raise nm.InputError(
            f"input 'facts' has {width} columns, but needs a header or else {len(columns)}, "
            f"for: {', '.join(columns)}"
        )
    units = [*columns, *(name for level in network.levels for name in level)]
    if len(units) > MOST_UNITS:
        raise nm.InputError(f"{len(units):,} facts and neurons are over the limit, {MOST_UNITS:,}")
    place = {name: number for number, name in enumerate(units)}
    builder = nm.Builder(job.settings)
    builder.fix_titles("facts", header or columns)
    code = builder.code()
    mine = nm.Share(code, cases)
    s = mine.tensor(len(units), dtype="int8")
    sums = mine.tensor(max(map(len, network.levels)), dtype="int32")

    code.copy(s[:, :width], collectives.feed_shares(mine, builder.inputs(data)["facts"]))
    for level in network.levels:
        start, count = place[level[0]], len(level)
        first, weights = connections(network, level, place)
        thresholds = code.constant([network.neurons[name].threshold for name in level])
        code.matmul(sums[:, :count], s[:, first:start], code.constant(weights))
        code.compare(s[:, start : start + count], sums[:, :count], ">", thresholds)

    for output, names in {"conclusions": network.conclusions, "fired": network.neurons}.items():
        picked = mine.tensor(len(names), dtype="int8")
        code.gather(picked.T, s.T, code.constant([place[name] for name in names]))
        collectives.collect_shares(
            mine, builder.output(output, (cases, len(names)), "int8"), picked
        )
    builder.notes |= {
        "hidden_neurons": len(network.neurons) - len(network.conclusions),
        "links": sum(len(neuron.links) for neuron in network.neurons.values()),
        "facts": columns,
        "neurons": [f"{name} = {neuron}" for name, neuron in network.neurons.items()],
    }
    return builder.image()


def fact_columns(network: Network, titles: list[str]) -> list[str]:
    """The fact in each column. A header may have them in any order and case, among others."""
    spelt = {fact.casefold(): fact for fact in network.facts}
    titles = [t if t in network.facts else spelt.get(t.casefold(), t) for t in titles]
    for fact in network.facts:
        if titles and titles.count(fact) != 1:
            raise nm.InputError(
                f"input 'facts' needs one column titled {fact!r}, and has: {', '.join(titles)}"
            )
    return titles or network.facts


def connections(network: Network, level: list[str], place: dict[str, int]) -> tuple[int, Any]:
    """The first unit that a level reads, and the weights from there up to the level itself."""
    first = min(place[source] for name in level for source, _ in network.neurons[name].links)
    weights = np.zeros((place[level[0]] - first, len(level)), np.int8)
    for column, name in enumerate(level):
        for source, sign in network.neurons[name].links:
            weights[place[source] - first, column] += sign
    return first, weights


def truth_table(facts: int) -> dict[str, Any]:
    if facts > MOST_FACTS_IN_A_TRUTH_TABLE:
        raise nm.InputError(
            f"{facts} facts are too many to try in every way; add --input facts=FILE"
        )
    return {"facts": np.arange(2**facts)[:, None] >> np.arange(facts)[::-1] & 1}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    """How often each conclusion holds, and what fired in the first cases that have one."""
    network = Network(job.texts.get("rules", EXAMPLE))
    conclusions, names = outputs["conclusions"], np.array(list(network.neurons))
    traced = np.argsort(~conclusions.any(axis=1), kind="stable")[:5]
    return {
        "cases": len(conclusions),
        "times_true": dict(zip(network.conclusions, conclusions.sum(axis=0).tolist(), strict=True)),
        "trace": {f"case {k}": names[outputs["fired"][k] == 1].tolist() for k in sorted(traced)},
    }
