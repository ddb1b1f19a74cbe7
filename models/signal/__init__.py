"""Filtering, steps and decomposition."""
