"""Labels, groups, folds and duplicates of a set of images, and parallel image processing."""
