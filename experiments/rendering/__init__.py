"""Simulated video of heads whose pose and expression are known, for the demo and for tests."""
