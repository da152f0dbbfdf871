"""Tile spectra, profiles and the posterior over defocus."""
