"""Kernels for the shadow mixture, and summaries of its draws that survive label switching."""
