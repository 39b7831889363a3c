"""Task files for lm-evaluation-harness and lmms-eval, and a reader of their logged samples."""
