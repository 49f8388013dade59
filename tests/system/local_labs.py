"""More kinds of local lab. A test file takes them with: pytest_plugins = ["local_labs"]."""
import pytest

from lab import SANITIZED, running_lab
from support import wait_for_empty_queue


@pytest.fixture(scope="module")
def shared_lab():
    with running_lab(SANITIZED, "--local", "4") as made:
        yield made


@pytest.fixture
def cluster(shared_lab):
    """The nodes of the fixture "lab", shared by a file's tests. Each gets an empty queue and home."""
    yield shared_lab
    shared_lab.run("scancel", "--state=PENDING,RUNNING")
    wait_for_empty_queue(shared_lab)
    shared_lab.run("find", ".", "-mindepth", "1", "-delete")


@pytest.fixture
def pair():
    """Two nodes, for a test that leaves its lab changed."""
    with running_lab(SANITIZED, "--local", "2") as made:
        yield made
