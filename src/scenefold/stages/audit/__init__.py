"""Check that the release tables are consistent and that the build may be published."""
