"""Thoughtline. These modules are internal: the interface is the tools, routes and commands."""

__version__ = "0.3.0"
