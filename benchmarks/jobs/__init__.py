"""Each module here lists its jobs in `JOBS`, and imports peers only inside their contenders."""
