"""Hydra config groups, one folder per command."""
