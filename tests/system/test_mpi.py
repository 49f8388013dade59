"""A real MPI program on two nodes, under Open MPI's mpirun, under MPICH's, and under srun."""
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import wait_for
from support import ALICE, agent_pid, pids, text_of, wait_for_empty_queue

pytest_plugins = ["local_labs"]

TWO_BY_TWO = ["-N2", "--ntasks-per-node=2"]
# Rank, size, host, ranks on that host, and the sum of all ranks.
IN_BLOCKS = ["0 4 n1 2 6", "1 4 n1 2 6", "2 4 n2 2 6", "3 4 n2 2 6"]
BOTH = pytest.mark.parametrize("mpi", ["openmpi", "mpich"])


@pytest.fixture(scope="module")
def programs(shared_lab):
    """The folder with ranks.c built for each MPI, under that MPI's name."""
    folder = shared_lab.dir / "programs"
    folder.mkdir(mode=0o755)
    for mpi in "openmpi", "mpich":
        subprocess.run([f"mpicc.{mpi}", "-o", folder / mpi, Path(__file__).with_name("ranks.c")], check=True)
    return folder


def ranks(text):
    return sorted(line for line in text.splitlines() if line[:1].isdigit())


def run_as_alice(cluster, *arguments, **options):
    return cluster.run(*arguments, uid=ALICE, timeout=120, **options)


@BOTH
def test_a_bare_mpirun_fills_the_job(cluster, programs, mpi):
    script = f"mpirun.{mpi} {programs / mpi}"
    run_as_alice(cluster, "sbatch", "-W", *TWO_BY_TWO, "-o", "out", "--wrap", script)
    assert ranks(text_of(cluster.home / "out")) == IN_BLOCKS


@BOTH
def test_mpirun_works_from_within_a_step_that_holds_every_cpu(cluster, programs, mpi):
    script = f"[ $SLURM_PROCID != 0 ] || exec mpirun.{mpi} {programs / mpi}"
    assert ranks(run_as_alice(cluster, "srun", *TWO_BY_TWO, "sh", "-c", script).stdout) == IN_BLOCKS


@pytest.mark.parametrize("mpi, options", [
    ("openmpi", []), ("openmpi", ["--mpi=pmix"]), ("mpich", []), ("mpich", ["--mpi=pmi2"])])
def test_srun_starts_the_ranks_itself(cluster, programs, mpi, options):
    assert ranks(run_as_alice(cluster, "srun", *TWO_BY_TWO, *options, programs / mpi).stdout) == IN_BLOCKS


@BOTH
def test_ranks_follow_a_cyclic_distribution(cluster, programs, mpi):
    done = run_as_alice(cluster, "srun", *TWO_BY_TWO, "-m", "cyclic", programs / mpi)
    assert ranks(done.stdout) == ["0 4 n1 2 6", "1 4 n2 2 6", "2 4 n1 2 6", "3 4 n2 2 6"]


def test_ranks_can_fetch_each_others_addresses_only_when_they_need_them(cluster, programs):
    on_demand = {"OMPI_MCA_pmix_base_async_modex": "1", "OMPI_MCA_pmix_base_collect_data": "0"}
    done = run_as_alice(cluster, "srun", *TWO_BY_TWO, programs / "openmpi", env=on_demand)
    assert ranks(done.stdout) == IN_BLOCKS


def test_without_mpi_support_each_task_is_on_its_own(cluster, programs):
    done = run_as_alice(cluster, "srun", "-N2", "--mpi=none", programs / "mpich")
    assert ranks(done.stdout) == ["0 1 n1 1 0", "0 1 n2 1 0"]
    assert "PMI" not in cluster.out("srun", "-n2", "srun", "-n1", "--mpi=none", "env")
    assert cluster.out("srun", "--mpi=list").split()[-3:] == ["none", "pmi2", "pmix"]


@BOTH
@pytest.mark.parametrize("how, status, message", [
    ("abort", 7, "n2: task 3: aborted MPI with code 7"), ("crash", 5, "without calling MPI_Finalize")])
def test_one_failed_rank_ends_the_others_and_gives_its_status(cluster, programs, mpi, how, status, message):
    assert message in run_as_alice(cluster, "srun", *TWO_BY_TWO, programs / mpi, how, status=status).stderr
    wait_for_empty_queue(cluster)
    assert not pids(cluster, "-u", ALICE)


def test_ranks_do_not_wait_for_one_that_never_reached_mpi(cluster, programs):
    script = f"[ $SLURM_PROCID = 3 ] && exit 9; exec {programs / 'openmpi'}"
    run_as_alice(cluster, "srun", *TWO_BY_TWO, "sh", "-c", script, status=9)


@pytest.mark.parametrize("launcher, mpi", [
    ("mpirun.openmpi", "openmpi"), ("mpirun.mpich", "mpich"), ("srun", "openmpi"), ("srun", "mpich")])
def test_cancelling_leaves_no_rank_on_any_node(cluster, programs, launcher, mpi):
    job = cluster.submit(*TWO_BY_TWO, "-o", "out", "--wrap", f"{launcher} {programs / mpi} stay", uid=ALICE)
    wait_for(lambda: ranks(text_of(cluster.home / "out")) == IN_BLOCKS, "every rank to start")
    assert len(pids(cluster, "-x", mpi)) == 4
    cluster.run("scancel", job)
    wait_for_empty_queue(cluster)
    assert not pids(cluster, "-u", ALICE)


def test_the_pmix_server_runs_only_for_a_step_that_calls_it(cluster, programs):
    count = "pgrep -c -x drover-pmix"
    done = run_as_alice(cluster, "srun", "sh", "-c", f"{count}; {programs / 'openmpi'}; {count}")
    assert done.stdout.splitlines() == ["0", "0 1 n1 1 0", "1"]


def test_a_node_without_libpmix_runs_plain_steps_and_says_why_mpi_fails(pair, programs):
    shutil.copy(programs / "openmpi", pair.home)
    server = Path(pair.out("readlink", f"/proc/{agent_pid(pair, 'n1')}/exe")).with_name("drover-pmix")
    # A copy that asks for a library which no node has.
    broken = pair.home / "broken"
    pair.run("cp", server, broken)
    broken.write_bytes(broken.read_bytes().replace(b"libpmix.so", b"libgone.so"))
    pair.run("nsenter", "--target", agent_pid(pair, "n1"), "--mount", "mount", "--bind", broken, server)
    assert pair.out("srun", "-w", "n1", "-n2", "echo", "plain").split() == ["plain"] * 2
    done = run_as_alice(pair, "srun", "-w", "n1", "./openmpi", status=1)
    assert "on n1, there is no PMIx server for MPI" in done.stderr and "libgone.so" in done.stderr

    broken.chmod(0o644)
    assert pair.out("srun", "-w", "n1", "echo", "plain") == "plain"
    assert "--mpi=pmix needs" in pair.run("srun", "-w", "n1", "--mpi=pmix", "true", status=1).stderr
