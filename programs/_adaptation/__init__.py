"""Galushkin's design method: a module for each choice, and one update loop in `search`."""
