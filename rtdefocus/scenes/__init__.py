"""Procedural scenes for training, simulation and tests."""
