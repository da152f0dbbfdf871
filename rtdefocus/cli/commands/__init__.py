"""One module for each command, which it exports as `command`. Heavy imports wait inside the functions."""
