"""Parse English and Japanese sentences, and judge whether they are true of videos."""
