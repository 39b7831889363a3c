"""Reader for the aggregated and tabular event exports of BORIS 7 and later."""
