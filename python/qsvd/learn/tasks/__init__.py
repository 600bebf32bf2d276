"""The tasks. Each has its estimator, its metrics, its evaluation result and its schemas."""
