"""The conversation analysis: from a meeting file to tables, an ELAN file and scores."""
