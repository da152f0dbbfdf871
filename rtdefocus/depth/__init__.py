"""Rigs, refocusing and matching."""
