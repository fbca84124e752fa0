"""Recordings and annotation files as xarray datasets. Knows no model."""
