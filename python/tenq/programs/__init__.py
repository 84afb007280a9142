"""Ops, programs and their runs. `tenq` loads this on first use, and offers its names."""
