"""Compute metrics on tables and validate them with the suites in `expectations/`."""
