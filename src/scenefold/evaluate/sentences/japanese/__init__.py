"""The Japanese grammar, and the analysis and inflection of Japanese terms."""
