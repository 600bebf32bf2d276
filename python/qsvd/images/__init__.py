"""Image decoding, masks, colour conversion, resampling, tiling and foreground segmentation."""
