"""Shepherds and folders that a node uses again, for a stream of jobs."""
import json

import pytest

from lab import wait_for
from support import (ALICE, BOB, UNTIL_GO, agent_pid, on_node, pids, text_of, wait_for_empty_queue,
                     wait_for_text)

pytest_plugins = ["local_labs"]


def run_job(lab, script, *options, uid=ALICE, **more):
    """Returns the pid of the job's shepherd, and what the script printed."""
    job = lab.submit("-W", "-w", "n1", *options, "--wrap", f"echo $PPID; {script}", uid=uid, **more)
    shepherd, _, output = text_of(lab.home / f"slurm-{job}.out").partition("\n")
    return shepherd, output


def shepherds_of_stream(lab, uid):
    job = lab.submit("-W", "-w", "n1", "--array=1-20%1", "-o", "%A.out", "--open-mode=append", "--wrap",
                     "echo $PPID", uid=uid)
    return text_of(lab.home / f"{job}.out").split()


def test_a_shepherd_serves_many_jobs_but_only_one_user(cluster):
    alices, bobs = shepherds_of_stream(cluster, ALICE), shepherds_of_stream(cluster, BOB)
    assert len(set(alices)) < len(alices) == 20
    assert not set(alices) & set(bobs)


def test_a_job_gets_nothing_from_the_one_before(cluster):
    show = 'echo ${OWN-none} $(ls -A $TMPDIR) $(stat -c %a $TMPDIR) $(ls /proc/self/fd)'
    for mess in "true", "touch $TMPDIR/x", "chmod 777 $TMPDIR":
        run_job(cluster, f"{mess} # {'longer ' * 500}", env={"OWN": "leaked"})
        assert run_job(cluster, show)[1] == "none 700 0 1 2 3\n"


def test_a_job_starts_with_no_signal_ignored_or_blocked(cluster):
    look = ["grep", "^Sig[BI]", "/proc/self/status"]
    _, script = run_job(cluster, f"exec grep '{look[1]}' {look[2]}")
    for seen in script, cluster.out("srun", "-w", "n1", *look, uid=ALICE):
        # Above 31 are the C library's own.
        assert [int(mask, 16) & 0x7fffffff for mask in seen.split()[1::2]] == [0, 0]


def test_a_shepherd_grows_by_no_descriptor_from_job_to_job(cluster):
    count = "until [ $(cut -d' ' -f3 /proc/$PPID/stat) = S ]; do :; done; ls /proc/$PPID/fd | wc -l"
    job = cluster.submit("-W", "-w", "n2", "--array=1-10%1", "-o", "%A.out", "--open-mode=append", "--wrap",
                         count)
    counts = text_of(cluster.home / f"{job}.out").split()
    assert len(counts) == 10 and max(map(int, counts)) <= int(counts[0]) + 1


def test_a_spare_that_was_killed_costs_no_job(cluster):
    shepherd, _ = run_job(cluster, "true")
    cluster.run("kill", "-KILL", shepherd)
    wait_for(lambda: shepherd not in pids(cluster, "-x", "drover-shepherd"), "the shepherd to end")
    assert run_job(cluster, "echo ran")[1] == "ran\n"


def test_a_result_from_a_folders_earlier_use_is_not_believed(cluster):
    job = cluster.submit("-w", "n1", "-o", "out", "--wrap", f"echo in; {UNTIL_GO}")
    wait_for_text(cluster.home / "out", "in")
    folder, = cluster.dir.glob(f"nodes/n1/steps/{job}.*")
    (folder / "result").write_text(json.dumps({"format": 1, "folder": "999999.1.-1/", "exit_code": 0}))
    cluster.run("kill", "-KILL", (folder / "pid").readlink())
    cluster.wait_for_state(job, "FAILED")


def test_no_spare_outlasts_its_agent(cluster):
    run_job(cluster, "true")
    wait_for_empty_queue(cluster)
    node = on_node(cluster, "n1")
    assert cluster.out(*node, "find", "/run/drover/state", "-name", "spare.*")
    cluster.run("kill", "-KILL", agent_pid(cluster, "n1"))
    wait_for(lambda: not list(cluster.dir.glob("nodes/n1/*/spare.*")), "the spares to go")
    assert run_job(cluster, "echo ran")[1] == "ran\n"


@pytest.mark.full
def test_an_idle_node_keeps_no_spare(cluster):
    shepherd, _ = run_job(cluster, "true")
    wait_for(lambda: shepherd not in pids(cluster, "-x", "drover-shepherd")
             and not list(cluster.dir.glob("nodes/n1/*/spare.*")), "the spares to go")
