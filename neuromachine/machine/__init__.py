"""What a machine is: settings, presets and topologies."""

from .files import load_settings, preset_names
from .settings import Settings, parse_topology
from .topology import Topology

__all__ = ["Settings", "Topology", "load_settings", "parse_topology", "preset_names"]
