"""The base image estimator, and the `Task` interface for classification and regression."""
