"""The parts of the conversation report."""
