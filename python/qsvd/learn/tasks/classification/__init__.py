"""Grading into classes."""
