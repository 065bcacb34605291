"""Seeded mutation fuzzers. `PYTHONPATH=tests python -m fuzz --help` runs them at any length."""
