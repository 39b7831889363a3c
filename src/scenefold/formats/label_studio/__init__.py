"""Reader for Label Studio's exports, and its kit."""
