"""The derivative formulas of the factorisations, in differentiable operations on any device.

The gradient G of a loss L in (with respect to) the matrix A is defined by
``dL = Re trace(G^H dA)``, so G holds the partial derivatives of L in the components of A. A prefix
g marks a gradient: gU is the gradient in U. ``skew(X)`` is ``(X - X^H) / 2``, and ``A * B`` is an
entrywise product with a real matrix.

The phase of a singular vector or eigenvector is the unit quaternion by which the vector can be
multiplied without changing the factored matrix.
"""
