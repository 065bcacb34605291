"""The `neuromachine` command."""

import gc
import os
import signal

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> int:
    # Python would heed Ctrl-C only between its own steps, and then wait for the other ranks.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A rank computes on one thread, and BLAS starts its pool as soon as NumPy is imported.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # What imports make lives to the end, so the collector need not look at it, now or at exit.
    gc.disable()
    from .status import exit_status

    gc.freeze()
    gc.enable()
    return exit_status()
