"""How many movements the data hold, and whether they come back when the people change."""
