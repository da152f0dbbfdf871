"""The simulated reference camera and its lens."""
