"""The parts of the expression report: what each movement is, who uses it, and the drawings of both."""
