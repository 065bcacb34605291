"""What faults of the fabric cost the simulator, under light uniform traffic."""

from collections.abc import Iterator, Sequence

from harness import neuromachine, print_table

HOPS = 6_000_000


def main() -> None:
    header = ["Torus", "Faults", "Million hops a second", "Mean hops", "MB"]
    print_table("Uniform traffic round faults", header, _rows())


def _rows() -> Iterator[Sequence[object]]:
    for side in (16, 256):
        scattered = [f"link:{node}-{node + side}" for node in range(0, side * (side - 1), 53)]
        cases = {
            "none": [],
            "one cut link": ["link:0-1"],
            "one dead node": ["node:5"],
            f"{len(scattered):,} cut links": scattered,
            "errors on all links": ["link:all:errors=0.01"],
        }
        for name, faults in cases.items():
            result = neuromachine(
                *("traffic", "--topology", f"torus:{side}x{side}", "--load", 1 / side),
                *("--messages", max(2 * HOPS // side**3, 1), *(f"--fault={x}" for x in faults)),
            )
            cost, hops = result["simulator"], result["traffic"]["packet_hops"]
            rate, mean = hops / cost["simulate_s"] / 1e6, result["result"]["mean_hops"]
            yield f"{side}x{side}", name, f"{rate:.1f}", f"{mean:.2f}", round(cost["peak_rss_mb"])
