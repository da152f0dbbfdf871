"""Cameras and lenses: real, replayed and simulated."""
