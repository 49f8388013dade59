"""Steps on installed Debian nodes, with nothing of Drover's but what the overlay brings."""
import subprocess

import pytest

from lab import SOURCE
from vm import USER1

pytest_plugins = ["vm"]
pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def ranks(debian):
    program = debian.home / "ranks"
    subprocess.run(["mpicc.openmpi", "-o", program, SOURCE / "tests/system/ranks.c"], check=True)
    return program


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_open_mpi_spans_two_nodes(debian, ranks, launcher):
    job = debian.submit("-N2", "-n2", "--mem=400M", "--wait", "--wrap", f"{launcher} {ranks}", uid=USER1)
    output = (debian.home / f"slurm-{job}.out").read_text()
    assert sorted(output.splitlines()) == ["0 2 n1 1 1", "1 2 n2 1 1"]


def test_a_shell_gets_a_terminal_of_its_own(debian):
    done = debian.run("script", "-qec", "srun -w n2 --mem=100M --pty bash", "/dev/null", uid=USER1, status=3,
                      input='echo "on $(hostname), $(stat -c %U $(tty))\'s terminal"; exit 3\n')
    assert "on n2, user1's terminal" in done.stdout
