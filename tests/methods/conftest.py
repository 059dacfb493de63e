import os

import pytest


@pytest.fixture(scope="session")
def seed():
    """Set CAUSALREC_TEST_SEED to see that a result does not rest on one draw."""
    return int(os.environ.get("CAUSALREC_TEST_SEED", "0"))
