"""What a machine is: settings, presets and topologies."""

from .files import load_settings, preset_names
from .settings import Settings
from .topology import Topology, parse_topology

__all__ = ["Settings", "Topology", "load_settings", "parse_topology", "preset_names"]
