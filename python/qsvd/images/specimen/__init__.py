"""Segments a specimen from its background. SciPy and Pillow are imported lazily."""
