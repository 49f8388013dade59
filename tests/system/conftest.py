import pytest

from lab import BUILD, SANITIZED, running_lab


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests")


def pytest_collection_modifyitems(config, items):
    slow = [] if config.getoption("--full") else [item for item in items if item.get_closest_marker("full")]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]


@pytest.fixture
def lab():
    """Four local nodes: n1 and n2 plain, n3 with GPUs, n4 with much memory."""
    with running_lab(SANITIZED, "--local", "4") as made:
        yield made


@pytest.fixture
def blank_vm():
    """One blank machine, n1, still powered off."""
    with running_lab(BUILD, "--vms", "1", "--off") as made:
        yield made
