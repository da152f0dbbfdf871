"""Configuration, the loop and its supervision."""
