"""The demo: both analyses on simulated recordings."""
