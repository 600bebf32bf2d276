"""Multiple-instance models, which score tiles and are trained on image-level labels."""
