"""Readers, a writer and a kit for ELAN's annotation files and text exports."""
