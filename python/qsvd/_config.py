"""Reports the installed versions and the selected instruction set."""

from qsvd._native import LEVEL, SUPPORTED_LEVELS, kernels, resolve_threads


def show_config() -> None:
    """Print the version, the instruction set in use, and the default number of threads.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    qsvd: ...
    instruction set: ...
    """
    for name, value in get_config().items():
        print(f"{name + ':':<17}{value}")


def get_config() -> dict[str, object]:
    """Return what `show_config` prints."""
    from importlib.metadata import version

    return {
        "qsvd": version("qsvd"),
        "instruction set": LEVEL,
        "supported here": ", ".join(SUPPORTED_LEVELS),
        "threads": resolve_threads(None),
        "compiler": kernels.compiler,
        "Eigen": kernels.eigen_version,
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
