"""Parameter checks, sampling, threads and progress."""
