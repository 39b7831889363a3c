"""Validate references, and score annotators against them. No other stage imports this one."""
