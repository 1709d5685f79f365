import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["NO_GCE_CHECK"] = "true"  # Keeps tensorflow-datasets off the network.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which is not part of the project."""
    if "POINTASNL_TEST_DATA" not in os.environ:
        pytest.skip("POINTASNL_TEST_DATA is not set")
    return Path(os.environ["POINTASNL_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The folder of runs, models and prepared data that version 0.3.0 wrote. Tests leave it as it is."""
    from support.stored import unpack

    return unpack(tmp_path_factory.mktemp("stored"))
