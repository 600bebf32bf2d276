"""Preprocessors: the steps between loading an image and extracting its features."""
