import pytest

from samples.simulate import Job
from support.jobs import night, of_jobs


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Four runs with findings, in one batch. The second has two ranks."""
    jobs = {
        f"n{n}": Job(steps=3, ranks=1 + (n == 1), sync_each_kernel=True, noise=0.01, seed=n, time=night(n))
        for n in range(4)
    }
    return of_jobs(tmp_path_factory.mktemp("nights"), **jobs)


@pytest.fixture
def place(places, nights):
    return places().fill(nights.path)
