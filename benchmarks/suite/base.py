"""The base class of benchmarks that measure one call."""

from abc import ABC, abstractmethod


class CallBenchmark(ABC):
    """Tracks the time and the peak memory of ``self.call``."""

    @abstractmethod
    def setup(self, *parameters):
        """Assign the call to measure to ``self.call``."""

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        self.call()
