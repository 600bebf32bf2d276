"""Reference PNG and TIFF encoders and sRGB conversions, written from the specifications."""

import struct
import zlib

import numpy as np


def encode_png(width, height, depth, color_type, rows, chunks=None):
    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0)
    all_chunks = {b"IHDR": header, **(chunks or {}), b"IDAT": zlib.compress(rows), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in all_chunks.items()
    )


def encode_gray_tiff(levels, bit_depth):
    """Return a big-endian greyscale TIFF file with one strip of packed samples."""
    bit_planes = (levels[..., None] >> np.arange(bit_depth)[::-1] & 1).astype(np.uint8)
    strip = np.packbits(bit_planes.reshape(len(levels), -1), axis=1).tobytes()
    height, width = levels.shape
    tags = {256: width, 257: height, 258: bit_depth, 262: 1, 273: 98, 278: height, 279: len(strip)}
    entries = b"".join(struct.pack(">HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"MM\0*\0\0\0\x08\0\7" + entries + bytes(4) + strip


def encode_srgb(linear):
    linear = np.clip(linear, 0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def decode_srgb(encoded):
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def convert_to_srgb_primaries(linear, primaries):
    """Convert linear RGB to the sRGB primaries, from xy ``primaries`` with a D65 white point."""

    def compute_xyz_matrix(points):
        columns = np.array([[x / y, 1, (1 - x - y) / y] for x, y in [(0.3127, 0.329), *points]]).T
        return columns[:, 1:] * np.linalg.solve(columns[:, 1:], columns[:, 0])

    srgb = compute_xyz_matrix([(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)])
    return linear @ np.linalg.solve(srgb, compute_xyz_matrix(primaries)).T
