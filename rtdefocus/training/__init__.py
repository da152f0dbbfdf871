"""Making profiles and rigs, and measuring how well they work."""
