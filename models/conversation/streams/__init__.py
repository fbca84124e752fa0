"""What is observed of a conversation: one module a stream, with its parameters and its density."""
