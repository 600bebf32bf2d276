"""The `Operator` base class, and the PyTorch custom operators that the gradient formulas use."""
