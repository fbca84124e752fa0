"""Head pose from video."""
