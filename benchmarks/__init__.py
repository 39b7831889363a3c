"""Benchmarks, run by `make bench`. Each ratio compares two timings from the same run."""
