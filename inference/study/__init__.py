"""Effects and permutation tests for a study, on plain arrays."""
