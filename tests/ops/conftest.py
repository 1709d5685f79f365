import pytest

import pointasnl_tf as pa


@pytest.fixture(params=["compiled", "portable"], scope="module")
def form(request):
    """Enter it with `with form():`."""
    return lambda: pa.ops.use(request.param)
