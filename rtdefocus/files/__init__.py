"""Images, sweeps and views on disk."""
