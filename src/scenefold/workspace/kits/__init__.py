"""Annotation kits: assigning videos to annotators and writing the files that they fill in."""
