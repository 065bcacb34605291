"""Fixed point: a pass that turns a network of reals into one of integers.

`docs/fixed-point.md` specifies the arithmetic.
"""

from dataclasses import replace

from neuromachine.builder import Job
from neuromachine.compiler.primitives import Network

from .calibration import calibrate
from .curves import fuse_curves
from .lowering import Lowering
from .masks import tame_masks
from .samples import choose_samples
from .scales import FORMATS
from .simplify import simplify
from .storage import Storage

__all__ = ["quantise"]


def quantise(network: Network, job: Job) -> Network:
    """The network in the format of the job's coprocessor, with no real number left in it."""
    number_format = FORMATS[job.settings.coprocessor.format]
    samples = choose_samples(network, job)
    network = simplify(network)
    network, ranges, masked = tame_masks(network, calibrate(network, samples), samples)
    network = fuse_curves(network, ranges)

    storage = Storage(network, number_format, ranges, masked)
    lowering = Lowering(number_format, storage)
    fixed = lowering.lower(network)
    summary = {
        "format": number_format.dtype,
        "calibrated_on": samples.origin,
        "samples": samples.count,
        "scales": storage.scales,
        "zero_points": lowering.zero_points,
    }
    return replace(fixed, notes={**network.notes, "fixed_point": summary})
