"""Readers and writers for external file formats, with one module or package per format."""
