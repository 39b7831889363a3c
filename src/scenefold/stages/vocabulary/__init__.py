"""Build the vocabulary of synonyms and hypernyms, propose additions, and classify predicates."""
