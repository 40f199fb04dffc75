import os

import pytest
from hypothesis import HealthCheck, settings

import viscull as vc
from benchmarks.workloads import DATA
from viscull import _core

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("VISCULL_EXAMPLES", "300")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=vc.simd_available())
def simd(request):
    """Runs a test once on each instruction set."""
    before = vc.simd()
    _core.use_simd(request.param)
    yield request.param
    _core.use_simd(before)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        give_up = pytest.fail if os.environ.get("VISCULL_REQUIRE_DATA") else pytest.skip
        give_up(f"the sample data is not at {DATA}; set VISCULL_DATA")
    return DATA
