"""A small labelled data set, cropped from the two photographs that come with scikit-learn."""

from itertools import product
from pathlib import Path

import PIL.Image
from sklearn.datasets import load_sample_images

from qsvd.images.writing import write_atomically

_PATCH_SIZE, _COLUMN_COUNT = 32, 6
# Each class is a grid of patches, given as (photograph, top pixel, left pixel, row count).
_REGIONS = {
    "leaves": ("flower.jpg", 60, 444, 4),
    "pagoda": ("china.jpg", 150, 108, 5),
    "petals": ("flower.jpg", 160, 212, 4),
    "sky": ("china.jpg", 10, 370, 4),
    "trees": ("china.jpg", 326, 400, 3),
}


def write_demo_data(directory: Path) -> None:
    """Write one subdirectory per class, ``labels.csv`` and ``credits.txt``; overwrite no file."""
    photographs = load_sample_images()
    file_names = [Path(path).name for path in photographs.filenames]
    pixels = dict(zip(file_names, photographs.images, strict=True))
    patches, lines = {}, ["file,label,group"]
    for label, (source, top, left, row_count) in _REGIONS.items():
        for column, row in product(range(_COLUMN_COUNT), range(row_count)):
            name = f"{label}/{label}_{column + 1}{'abcde'[row]}.png"
            y, x = top + row * _PATCH_SIZE, left + column * _PATCH_SIZE
            patches[name] = pixels[source][y : y + _PATCH_SIZE, x : x + _PATCH_SIZE]
            # Each column of adjacent patches is one group, simulating images of one specimen.
            lines.append(f"{name},{label},{label}_{column + 1}")
    table = "\n".join([*lines, ""]).encode()
    table_path = directory / "labels.csv"
    is_demo_directory = table_path.is_file() and table_path.read_bytes() == table
    if not is_demo_directory and directory.exists() and any(directory.iterdir()):
        raise ValueError(
            f"{directory} already holds other files. Give a new directory: qsvd demo DIRECTORY"
        )
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in {"labels.csv": table, "credits.txt": photographs.DESCR.encode()}.items():
        if not (directory / name).exists():
            with write_atomically(directory / name) as file:
                file.write(content)
    for name, patch in patches.items():
        if not (directory / name).exists():
            (directory / name).parent.mkdir(exist_ok=True)
            with write_atomically(directory / name) as file:
                PIL.Image.fromarray(patch).save(file, "PNG")
