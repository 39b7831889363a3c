"""Generate entailment test sets: sentences that are true of some videos and false of others."""
