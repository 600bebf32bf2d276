"""Features of overlapping tiles, and conversion between the tile grid and pixels."""
