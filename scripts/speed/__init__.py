"""The sections of `benchmark_speed.py`, and the peers that they time."""
