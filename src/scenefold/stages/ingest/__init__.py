"""Convert submitted sheets to raw text rows, and parse those into typed rows."""
