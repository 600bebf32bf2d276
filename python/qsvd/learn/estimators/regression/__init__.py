"""Regressors of feature matrices, and their prediction intervals."""
