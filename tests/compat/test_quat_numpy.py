"""`qsvd.compat.quat_numpy`, against quat-numpy."""

import numpy as np
import pytest

from qsvd.compat import quat_numpy
from quaternion_reference import (
    assert_valid_svd,
    compute_reference_svdvals,
    make_gaussian,
    make_unitary,
)

quat = pytest.importorskip("quat")


@pytest.mark.parametrize("a", [make_unitary(8), make_gaussian(3, 5)])
def test_svd_matches_quat_numpy(a):
    u, s, vh = quat_numpy.svd(quat.QuatMatrix(a))
    expected = quat.svd(quat.QuatMatrix(a))
    assert [(type(x), x.shape) for x in (u, s, vh)] == [(type(x), x.shape) for x in expected]
    assert_valid_svd(a, u.to_array(), s, vh.to_array())
    np.testing.assert_allclose(s, compute_reference_svdvals(a))
