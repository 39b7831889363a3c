"""Clients of other systems: the sources of submissions, and the mirror of releases."""
