"""Detects changes of the lighting and the camera, from statistics that every grader records."""
