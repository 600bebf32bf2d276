"""Feature extraction: transformers from images to feature vectors."""
