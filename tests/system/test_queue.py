"""squeue, sinfo, scancel and scontrol, whose output and statuses scripts rely on."""
import re

import pytest

from support import ALICE, UNTIL_GO, ask, pids, text_of, wait_for_text

pytest_plugins = ["local_labs"]


def lines(lab, *arguments, **options):
    return lab.run(*arguments, **options).stdout.splitlines()


def test_squeue_has_slurms_columns_and_lists_pending_jobs_first(cluster):
    running = cluster.submit("-N2", "-J", "a-rather-long-name", "--wrap", UNTIL_GO)
    held = cluster.submit("--hold", "--wrap", "true", uid=ALICE)
    assert [re.sub(r"0:\d\d", "0:00", line) for line in lines(cluster, "squeue")] == [
        "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)",
        f"{held:>18}     batch     wrap     {ALICE} PD       0:00      1 (JobHeldUser)",
        f"{running:>18}     batch a-rather     root  R       0:00      2 n[1-2]"]
    assert lines(cluster, "squeue", "-l")[1].split()[4:7] == ["STATE", "TIME", "TIME_LIMI"]


def test_squeue_filters_and_formats(cluster):
    cluster.submit("-H", "-J", "one", "-t", "10:30", "--mem=2048", "--wrap", "true", uid=ALICE)
    two = cluster.submit("-J", "two", "-p", "gpu", "--wrap", UNTIL_GO)
    for choice, name in [(["-u", ALICE], "one"), (["--me"], "two"), (["-t", "pd"], "one"),
                         (["-p", "gpu"], "two"), (["-n", "one"], "one"), (["-w", "n3"], "two"),
                         (["-j", two], "two")]:
        assert lines(cluster, "squeue", "-h", "-o", "%j", *choice) == [name]
    assert lines(cluster, "squeue", "-hn", "one", "-o", "%5j|%.7l|%m") == ["one  |  11:00|2G"]


def test_squeue_fails_for_one_unknown_id_but_not_for_two_or_an_ended_job(cluster):
    assert "Invalid job id specified" in cluster.run("squeue", "-j", "99998", status=1).stderr
    for ids in ["99998,99999", cluster.submit("--wait", "--wrap", "true")]:
        assert len(lines(cluster, "squeue", "-j", ids)) == 1


def test_only_the_first_blocked_job_waits_for_resources(cluster):
    for _ in range(3):
        cluster.submit("-p", "gpu", "--exclusive", "--wrap", UNTIL_GO)
    assert lines(cluster, "squeue", "-h", "-o", "%R") == ["(Resources)", "(Priority)", "n3"]


def test_sinfo_has_a_row_for_each_partition_and_state(cluster):
    cluster.submit("-w", "n1", "--wrap", UNTIL_GO)
    cluster.submit("-w", "n3", "--exclusive", "--wrap", UNTIL_GO)
    assert lines(cluster, "sinfo", "-p", "batch,highmem") == [
        "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST",
        "batch*       up 7-00:00:00      1    mix n1",
        "batch*       up 7-00:00:00      2   idle n[2,4]",
        "batch*       up 7-00:00:00      1  alloc n3",
        "highmem      up   infinite      1   idle n4"]
    assert lines(cluster, "sinfo", "-h", "-o", "%C") == ["33/95/0/128"]
    assert lines(cluster, "sinfo", "-hN", "-n", "n4", "-o", "%N %R %m") == ["n4 batch 1024000",
                                                                            "n4 highmem 1024000"]
    assert len(lines(cluster, "sinfo", "-p", "nope")) == 1


def test_scancel_takes_ids_or_filters(cluster):
    jobs = [cluster.submit("-H", "-J", name, "--wrap", "true") for name in "abcd"]
    cluster.run("scancel", jobs[0], f"0{jobs[1]}")
    cluster.run("scancel", "--name", "c")
    assert lines(cluster, "squeue", "-h", "-o", "%j") == ["d"]
    done = cluster.run("scancel", jobs[0], "99999")
    assert not done.stdout + done.stderr


def test_scancel_can_signal_the_script_without_ending_it(cluster):
    job = cluster.submit("-o", "out", "--wrap", f"trap 'echo got' USR1; echo ready; {UNTIL_GO}")
    wait_for_text(cluster.home / "out", "ready")
    cluster.run("scancel", "--batch", "--signal=USR1", job)
    wait_for_text(cluster.home / "out", "got")
    assert cluster.state(job) == "RUNNING"


def test_a_flood_of_signals_does_not_crowd_out_the_order_to_end(cluster):
    job = cluster.submit("-w", "n1", "-o", "out", "--wrap", f"echo ready; {UNTIL_GO}")
    wait_for_text(cluster.home / "out", "ready")
    shepherd = pids(cluster, "-f", "^drover-shepherd")
    cluster.run("kill", "-STOP", *shepherd)
    ask(cluster, "job.cancel", jobs=[int(job)] * 2500, signal=18, batch=True)
    cluster.run("scancel", job)
    # Orders are obeyed in turn, so by now the agent has had all the others.
    cluster.run("drover", "exec", "n1", "--", "true")
    cluster.run("kill", "-CONT", *shepherd)
    cluster.wait_for_state(job, "CANCELLED")


def test_a_held_job_runs_once_released(cluster):
    job = cluster.submit("--hold", "-o", "out", "--wrap", "echo ran", uid=ALICE)
    cluster.run("scontrol", "hold", job)
    assert cluster.out("squeue", "-h", "-o", "%r") == "JobHeldAdmin"
    assert "an admin holds" in cluster.run("scontrol", "release", job, uid=ALICE, status=1).stderr
    cluster.run("scontrol", "release", job)
    cluster.wait_for_state(job, "COMPLETED")
    assert text_of(cluster.home / "out") == "ran\n"


def test_scontrol_converts_host_lists_and_pings(cluster):
    assert lines(cluster, "scontrol", "show", "hostlist", "n3,n1,n2") == ["n[3,1-2]"]
    assert lines(cluster, "scontrol", "show", "hostnames",
                 env={"SLURM_JOB_NODELIST": "n[08-10]"}) == ["n08", "n09", "n10"]
    assert cluster.out("scontrol", "ping").endswith("is UP")


@pytest.mark.parametrize("command, cause", [
    ("scancel", "No job identification provided"),
    ("scancel twelve", "Invalid job id: twelve"),
    ("scancel -s NOPE 1", "expected a signal"),
    ("squeue -t asleep", "Invalid job state specified: asleep"),
    ("squeue -o %y", "Invalid format specification '%y'"),
    ("sinfo -t asleep", "Invalid node state specified: asleep"),
    ("sinfo --bogus", "unrecognized option '--bogus'"),
    ("scontrol hold 99999", "Invalid job id"),
    ("scontrol reboot", "supports only"),
    ("squeue >/dev/full", "No space left"),
])
def test_misuse_names_the_cause(cluster, command, cause):
    assert cause in cluster.run("sh", "-c", command, status=1).stderr
