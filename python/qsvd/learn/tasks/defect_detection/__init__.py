"""Supervised detection of small defects, with a map of their locations."""
