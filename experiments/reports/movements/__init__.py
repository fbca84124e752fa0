"""The parts of the expression report: what each cluster is, who uses it, and the drawings of both."""
