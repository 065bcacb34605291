"""What to try, for each cause that bounds a run."""

from neuromachine.simulation.result import Result

from .limits import INTERFACE, Cause, Limit
from .text import percent
from .usage import peak_macs_per_s

_FILLED = 0.5  # More lanes do little for a coprocessor that reaches less of its peak.


def advice(result: Result, cause: Cause, top: Limit) -> str:
    about_solving = _relief(result, cause, top) if top.share else ""
    return f"{about_solving} {_about_loading(result)}".strip()


def _relief(result: Result, cause: Cause, top: Limit) -> str:
    link = result.machine.link
    mapping = ", or another --mapping." if "plan" in result.result else "."
    match cause:
        case "compute":
            return _about_compute(result)
        case "processor":
            return "A higher node.clock_mhz, a lower node.message_cycles, or fewer, larger steps."
        case "imbalance":
            return f"Even shares of the work{mapping} Failing that, a higher {_clock(result)}."
        case "link" if top.kind == INTERFACE:
            return (
                "link.ports=all, a higher link.injection_mb_s or a lower link.injection_setup_ns."
            )
        case "link" if "pattern" in result.request:
            return "A topology with more links, or another link.routing."
        case "link" | "host" if link.acknowledge != "none":
            return "A higher link.bandwidth_mb_s, with a lower link.latency_ns for the handshakes."
        case "link":
            return f"A higher link.bandwidth_mb_s or a topology with more links{mapping}"
        case "host":
            return "More links to the host (host.other_nodes), or a higher link.bandwidth_mb_s."
        case "latency":
            return f"A lower link.latency_ns, or fewer hops and fewer messages{mapping}"
        case "waiting":
            return f"More work that can overlap or a higher {_clock(result)}{mapping}"
        case "offer":
            return "A higher --load." if "pattern" in result.request else ""


def _clock(result: Result) -> str:
    """The one that paces most of the busiest node's work."""
    nodes = result.nodes
    node = (nodes.compute_ps + nodes.control_ps).argmax()
    computes = nodes.compute_ps[node] >= nodes.control_ps[node]
    has_own = result.machine.coprocessor.kind != "none"
    return "coprocessor.clock_mhz" if computes and has_own else "node.clock_mhz"


def _about_compute(result: Result) -> str:
    settings = result.machine
    if settings.coprocessor.kind == "none":
        return "A coprocessor (coprocessor.kind), a higher node.clock_mhz, or more nodes."
    faster = "coprocessor.clock_mhz" + " and node.memory_mb_s" * bool(settings.node.memory_mb_s)
    if settings.coprocessor.kind == "analog":
        faster += ", with a lower coprocessor.settling_ns and coprocessor.write_ns"
    possible = result.nodes.compute_ps.sum(dtype=float) / 1e12 * peak_macs_per_s(settings)
    if 0 < (filled := result.throughput.macs / max(possible, 1)) < _FILLED:
        return (
            f"A higher {faster}. While they work, the coprocessors reach only {percent(filled)} "
            "of their peak, so wider ones may not help."
        )
    return f"A higher {faster}, wider coprocessors, or more nodes."


def _about_loading(result: Result) -> str:
    load_ps = result.phases.load_ps
    if load_ps <= result.phases.solve_ps:
        return ""
    share = percent(load_ps / result.time_ps)
    return f"Loading takes {share} of the whole run; host.preloaded=true leaves it out."
