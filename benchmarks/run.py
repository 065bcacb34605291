"""Runs the benchmarks and prints their tables: all of them, or those named on the command line."""

import argparse

import arithmetic
import campaigns
import debugger
import detours
import estimates
import fabric
import models
import pages
import projection
import ranks
import recording
import scale
import sweeps
import training

import programs

SUITES = {
    "arithmetic": arithmetic.main,
    "campaigns": campaigns.main,
    "debugger": debugger.main,
    "detours": detours.main,
    "estimates": estimates.main,
    "fabric": fabric.main,
    "models": models.main,
    "pages": pages.main,
    "programs": programs.main,
    "projection": projection.main,
    "ranks": ranks.main,
    "recording": recording.main,
    "scale": scale.main,
    "sweeps": sweeps.main,
    "training": training.main,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="|".join(SUITES))
    names = parser.parse_args().suites or list(SUITES)
    if unknown := set(names) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()!r}; choose from: {', '.join(SUITES)}")
    for name in names:
        SUITES[name]()
