"""The traffic matrix and the traffic over time, summed over the ranks."""

import numpy as np

from .part import Part
from .result import Activity, Matrix, Timeline


def measure_activity(part: Part, time_ps: int) -> Activity:
    counted = part.engine.fabric.activity
    group, own_matrix = counted.between_groups(part.settings.fabric.count)
    bin_ps, own_bins = counted.over_time(time_ps)
    matrices, bins = zip(*part.ranks.collect((own_matrix, own_bins)), strict=True)
    traffic_bytes, io_bytes = np.sum(bins, axis=0).T.copy()
    matrix = Matrix(group, np.sum(matrices, axis=0))
    return Activity(matrix, Timeline(bin_ps, traffic_bytes, io_bytes))
