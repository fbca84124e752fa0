"""The shadow mixture and its priors."""
