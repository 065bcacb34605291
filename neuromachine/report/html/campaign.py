"""The page of a fault campaign."""

from neuromachine.report.campaign import Campaign
from neuromachine.report.text import percent

from .chart import Axis, Series, chart
from .markup import Markup, facts, figure, page, section, table

MOST_RANKED = 50
_NOTE = (
    "The band is the 95% confidence interval of the mean over all sets of so many faults, for "
    "these samples. It has no width where every set was tried."
)


def campaign_page(campaign: Campaign) -> str:
    heading, titles, rows = campaign.curve_listing()
    curve = section(heading, figure(_chart(campaign)), table(titles, rows, words=()), note=_NOTE)
    rankings = (
        section(heading, table(titles, rows), note=f"The worst {len(rows)}, each alone.")
        for heading, titles, rows in campaign.rankings(MOST_RANKED)
    )
    return page(campaign.title, facts(campaign.facts), curve, rankings)


def _chart(campaign: Campaign) -> Markup:
    """Counts that span orders of magnitude need a logarithmic axis, which has no place for 0."""
    curve = campaign.curve
    counts, healthy = [point.faults for point in curve], [curve[0].accuracy] * len(curve)
    means, lows, highs, worsts = (
        [getattr(point, name) for point in curve] for name in ("accuracy", "low", "high", "worst")
    )
    series = [
        Series("Mean", counts, means, lows, highs),
        Series("Worst trial", counts, worsts),
        Series("Without these faults", counts, healthy, style="dashed"),
    ]
    across = Axis(campaign.noun.capitalize(), log=counts[-1] > 4 * len(counts), ticks=counts)
    return chart(series, across, Axis("Accuracy", show=percent, limits=(0, 1)))
