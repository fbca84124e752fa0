"""The Markov-switching model of who talks to whom and who looks at whom, and its priors."""
