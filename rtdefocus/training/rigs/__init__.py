"""Making a rig: from pictures of a board, or from another tool's calibration."""
