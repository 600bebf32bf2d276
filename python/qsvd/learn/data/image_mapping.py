"""Applies a function to each image, in order and in parallel batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, Literal, TypeAlias, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from qsvd._native import resolve_threads
from qsvd.images.errors import ImageError
from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.reading import check_header
from qsvd.images.sources import ImageLike, get_image_name, list_image_files
from qsvd.learn.utils.parallel import run_tasks
from qsvd.learn.utils.progress import report_progress

Result = TypeVar("Result")
OnError: TypeAlias = Literal["raise", "yield", "collect"]

_MAX_BATCH_SIZE = 16
_MAX_LISTED_ERRORS = 100


def map_images(
    function: Callable[[Picture], Any],
    images: Sequence[ImageLike],
    n_jobs: int | None = None,
    on_error: OnError = "raise",
) -> Iterator[Any]:
    """Load each image, and yield ``function(image)``.

    The work runs on threads, unless a `joblib.parallel_config` block names another backend.

    ``on_error`` sets how an unusable image is handled. "raise" raises an `ImageError` that names
    the image. "yield" yields that error as the image's result. "collect" raises one error that
    names all unusable images, before any call of ``function`` if a file's header is corrupt.
    """
    task = _ImageTask(partial(_call_on_image, function), should_raise=on_error == "raise")
    if on_error != "collect":
        return _run_task(task, images, n_jobs)
    header_task = _ImageTask(_check_headers, stage="Checking files")
    if any(map(list_image_files, images)) and any(list(_run_task(header_task, images, n_jobs))):
        list(collect_errors(map_images(bool, images, n_jobs, "yield")))
    return collect_errors(_run_task(task, images, n_jobs))


def map_indexed_images(
    function: Callable[[int, Picture], Result],
    images: Sequence[ImageLike],
    indices: Sequence[int],
    n_jobs: int | None = None,
) -> Iterator[Result]:
    """Yield ``function(index, image)`` for each of ``indices``.

    If any images fail, raise a single `ImageError` that lists them after all have been processed.
    """
    task = _ImageTask(partial(_call_with_index, function))
    return collect_errors(_run_task(task, images, n_jobs, indices))


@dataclass(frozen=True)
class LazyImages(Sequence[Picture]):
    """Images that are loaded on access, so that they are never all in memory."""

    images: Sequence[ImageLike]
    n_jobs: int | None

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyImages(self.images[index], self.n_jobs)
        return load_picture(self.images[index], index)

    def map(self, function: Callable[[Picture], Result]) -> Iterator[Result]:
        """Yield ``function(image)`` for each image, on ``n_jobs`` workers."""
        return map_images(function, self.images, self.n_jobs)


def _call_on_image(function: Callable[[Picture], Result], source: ImageLike, index: int) -> Result:
    return function(load_picture(source, index))


def _call_with_index(
    function: Callable[[int, Picture], Result], source: ImageLike, index: int
) -> Result:
    return function(index, load_picture(source, index))


def _check_headers(source: ImageLike, _: int) -> None:
    for path in list_image_files(source):
        check_header(path)


def collect_errors(results: Iterator[Result | ImageError]) -> Iterator[Result]:
    """Yield ``results``, and then raise one `ImageError` that lists any errors among them."""
    messages = []
    for result in results:
        if isinstance(result, ImageError):
            messages.append(str(result))
        elif not messages:
            yield result
    if len(messages) > _MAX_LISTED_ERRORS:
        omitted_count = len(messages) - _MAX_LISTED_ERRORS
        messages[_MAX_LISTED_ERRORS:] = [f"{omitted_count} more cannot be used."]
    if messages:
        raise ImageError("\n".join(messages))


def _run_task(
    task: "_ImageTask",
    images: Sequence[ImageLike],
    n_jobs: int | None,
    indices: Sequence[int] | None = None,
) -> Iterator[Any]:
    indices = range(len(images)) if indices is None else indices
    items = [(index, images[index]) for index in indices]
    # Use the worker count of the active joblib backend or the local thread count, whichever is
    # larger.
    available_count = max(effective_n_jobs(None), resolve_threads(None))
    n_jobs = 1 if len(items) < 2 else n_jobs or get_active_backend()[1] or available_count
    slices = _generate_batch_slices(len(items), n_jobs if n_jobs > 0 else available_count)
    batches = run_tasks((partial(task.run, items[batch]) for batch in slices), n_jobs, "threads")
    completed_count = 0
    try:
        for results in batches:
            completed_count += len(results)
            report_progress(task.stage, completed_count, len(items))
            yield from results
    finally:
        task.is_cancelled = True


def _generate_batch_slices(item_count: int, worker_count: int) -> Iterator[slice]:
    """Yield one slice per batch. Batch sizes decrease so that the workers finish together."""
    start = 0
    while start < item_count:
        stop = start + max(1, min(_MAX_BATCH_SIZE, (item_count - start) // (3 * worker_count)))
        yield slice(start, stop)
        start = stop


@dataclass(eq=False)
class _ImageTask:
    """Applies ``function`` to batches of images on the workers.

    Worker threads share this object, so setting ``is_cancelled`` makes them skip remaining images.
    """

    function: Callable[[ImageLike, int], Any]
    should_raise: bool = False
    stage: str = "Measuring images"
    is_cancelled: bool = False

    def run(self, items: Sequence[tuple[int, ImageLike]]) -> list[Any]:
        pending = takewhile(lambda _: not self.is_cancelled, items)
        return [self._process_image(source, index) for index, source in pending]

    def _process_image(self, source: ImageLike, index: int) -> Any:
        try:
            return self.function(source, index)
        except ValueError as error:
            prefix = "" if isinstance(error, ImageError) else f"{get_image_name(source, index)}: "
            # Create a new exception instead of returning ``error``, whose traceback references
            # stack frames that would keep the image's pixels in memory.
            named_error = ImageError(f"{prefix}{error}")
            if self.should_raise:
                raise named_error from error
            return named_error
