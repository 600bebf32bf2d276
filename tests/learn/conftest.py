import pytest

from qsvd.learn import make_grader
from surfaces import make_surfaces


@pytest.fixture(scope="session")
def trained():
    """The default grader, trained on eight images per class. Tests do not change it."""
    return make_grader().fit(*make_surfaces())
