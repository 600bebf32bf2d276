"""When, and on which data set, a grader was trained."""

import datetime
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from qsvd.images.sources import get_image_path
from qsvd.learn.data.sample_set import SampleSet


@dataclass(frozen=True)
class Provenance:
    """The ISO date of training, and the data set's name; None for images in memory."""

    date: str
    dataset: str | None

    @classmethod
    def from_samples(cls, samples: SampleSet) -> Self:
        """Name the data set after the directory that contains all the images, without its path."""
        paths, name = list(map(get_image_path, samples.images)), None
        if all(paths):
            directories = [path.resolve() for path in {Path(path).parent for path in paths}]
            with suppress(ValueError):  # The images are on several drives.
                name = Path(os.path.commonpath(directories)).name or None
        return cls(datetime.date.today().isoformat(), name)
