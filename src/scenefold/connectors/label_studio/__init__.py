"""Label Studio's API: create the annotators' projects, and fetch their annotations."""
