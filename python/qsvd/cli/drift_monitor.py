"""Tests the images that ``qsvd predict`` grades for drift, and reports it on standard error."""

from collections import deque
from typing import Any

from qsvd.cli.output import print_stderr

_MIN_IMAGES = 20
_STREAM_WINDOW, _STREAM_INTERVAL = 30, 5  # A stream's latest images are tested at this interval.
_EARLY_TEST_COUNT = 200  # A longer batch is also tested after this many images.


class DriftMonitor:
    """Collects each image's `Observation`, and prints a line when the cause of drift changes."""

    def __init__(self, grader: Any, is_streaming: bool) -> None:
        self._grader, self._is_streaming = grader, is_streaming
        self._observations: deque[Any] = deque(maxlen=_STREAM_WINDOW if is_streaming else None)
        self._count = 0
        self._cause: str | None = None

    def add(self, observation: Any) -> None:
        """Add the next image, and run the test if it is due."""
        self._observations.append(observation._replace(extra=None))
        self._count += 1
        is_due = self._is_streaming and self._count % _STREAM_INTERVAL == 0
        if is_due or self._count == _EARLY_TEST_COUNT:
            self.report()

    def report(self) -> None:
        """Test the collected images, if there are enough."""
        from qsvd.learn.pipeline.imaging.drift import detect_batch_drift

        if self._count < _MIN_IMAGES or self._cause == "unknown":
            return
        try:
            imaging = self._grader.get_imaging_model()
        except ValueError as error:
            self._cause = "unknown"
            print_stderr(error)
            return
        drift = detect_batch_drift(imaging, list(self._observations))
        if drift.has_drifted and drift.cause != self._cause:
            sentence = drift.summarize(self._count - len(self._observations))
            print_stderr(f"Warning: {sentence} Their predictions may be wrong, even if unflagged.")
        elif self._cause and not drift.has_drifted and self._is_streaming:
            print_stderr(f"The latest {len(self._observations)} images show no drift.")
        self._cause = drift.cause
