"""The traffic matrix and the traffic over time, summed over the ranks."""

import numpy as np

from .part import Part
from .result import Activity, Matrix, Timeline


def measure_activity(part: Part, time_ps: int, loading: Activity | None) -> Activity:
    counted = part.engine.fabric.activity
    group, own_matrix = counted.between_groups(part.settings.fabric.count)
    bin_ps, own_bins = counted.over_time(time_ps)
    matrices, bins = zip(*part.ranks.collect((own_matrix, own_bins)), strict=True)
    traffic_bytes, io_bytes = np.sum(bins, axis=0).T.copy()
    if loading is not None:  # Its bins are narrower, by a power of two.
        loaded = loading.timeline
        places = np.arange(len(loaded.io_bytes)) // (bin_ps // loaded.bin_ps)
        np.add.at(io_bytes, places, loaded.io_bytes)
    matrix = Matrix(group, np.sum(matrices, axis=0))
    return Activity(matrix, Timeline(bin_ps, traffic_bytes, io_bytes))
