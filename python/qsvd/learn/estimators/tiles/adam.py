"""The Adam optimiser (Kingma and Ba), which neither scikit-learn nor SciPy exports."""

import math

import numpy as np
from numpy.typing import NDArray

_BETA_1, _FLUSH_INTERVAL = 0.9, 8


class Adam:
    """Updates ``parameters`` in place. ``beta_2`` is the decay of the mean squared gradient."""

    def __init__(self, parameters: NDArray[np.float32], beta_2: float = 0.99) -> None:
        self._parameters, self._beta_2, self._step_count = parameters, beta_2, 0
        self._mean, self._mean_square = np.zeros_like(parameters), np.zeros_like(parameters)

    def apply_gradient(self, gradient: NDArray[np.float32], rate: float) -> None:
        """Take one optimisation step, with the learning rate ``rate``."""
        self._step_count += 1
        rate *= math.sqrt(1 - self._beta_2**self._step_count) / (1 - _BETA_1**self._step_count)
        self._mean += (1 - _BETA_1) * (gradient - self._mean)
        self._mean_square += (1 - self._beta_2) * (gradient**2 - self._mean_square)
        self._parameters -= rate * self._mean / (np.sqrt(self._mean_square) + 1e-8)
        # Flush tiny weights to zero, because arithmetic on subnormal numbers is slow.
        if self._step_count % _FLUSH_INTERVAL == 0:
            self._parameters[np.abs(self._parameters) < 1e-12] = 0
