"""Drop-in replacements for functions of QuatIca, quat-numpy and scikit-image."""

from qsvd.compat import quat_numpy, quatica, skimage

__all__ = ["quat_numpy", "quatica", "skimage"]
