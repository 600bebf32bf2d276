"""Classifiers, regressors and feature selectors that take feature matrices, not images."""
