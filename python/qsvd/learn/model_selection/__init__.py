"""Splits, cross-validation and control experiments, for any task."""
