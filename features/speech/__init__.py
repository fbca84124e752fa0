"""Who speaks when, from sound."""
