"""Cameras and lenses behind Linux's Video4Linux drivers."""
