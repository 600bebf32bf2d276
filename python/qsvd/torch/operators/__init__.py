"""The factorisations and solvers as PyTorch custom operators, with their derivatives."""
