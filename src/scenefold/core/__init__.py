"""Code shared by every layer: arrays, intervals, text, schemas, rules, settings and errors."""
