"""The supported image formats, and the file suffixes that identify image files."""


def _parse_suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PILLOW_FORMATS = ["JPEG", "PNG", "BMP", "DIB", "GIF", "WEBP", "PPM", "AVIF", "JPEG2000"]
READABLE_SUFFIXES = _parse_suffixes(
    "jpg jpeg jpe jfif mpo png apng tif tiff btf bmp dib gif webp avif jp2 j2k jpf jpx pbm pgm ppm "
    "pnm"
)
CAMERA_RAW_SUFFIXES = _parse_suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl "
    "sr2 srf srw x3f"
)
# Unsupported formats still count as images, so that they raise an error instead of being skipped
# silently.
_UNSUPPORTED_SUFFIXES = _parse_suffixes(
    "heic heif hif jxl jxr psd xcf exr tga pcx dcm fits czi lif lsm nd2 oib oir svs ndpi vsi zvi "
    "dm3 dm4"
)
IMAGE_SUFFIXES = READABLE_SUFFIXES | CAMERA_RAW_SUFFIXES | _UNSUPPORTED_SUFFIXES
