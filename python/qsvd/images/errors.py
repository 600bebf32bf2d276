"""The exception raised for a single unusable image."""


class ImageError(ValueError):
    """An image cannot be read or measured. The message names the image and the remedy."""
