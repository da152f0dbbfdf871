"""Teaching the autofocus network by practice: on simulated cameras for the shipped one, and on sweeps for a profile."""
