"""Describes how an estimator's parameters and state are stored in a model file."""
