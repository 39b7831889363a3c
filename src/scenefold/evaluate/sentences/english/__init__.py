"""The English grammar, and the analysis and inflection of English terms."""
