"""Predicting measurements and ordered grades."""
