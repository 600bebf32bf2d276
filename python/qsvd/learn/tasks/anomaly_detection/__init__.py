"""Anomaly detection: finding defects with a model that is trained on good images alone."""
