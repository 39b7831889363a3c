"""Define reviewers' decisions and apply them to validated annotation rows."""
