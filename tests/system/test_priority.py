"""Backfill, start estimates, sprio, sshare and drover simulate."""
import datetime
import json
import subprocess

from lab import SANITIZED, wait_for
from support import ALICE, BOB, UNTIL_GO

pytest_plugins = ["local_labs"]

JOB = "{} {} -1 {} {} -1 -1 -1 -1 -1 1 1 -1 -1 -1 -1 -1 -1\n"


def test_a_short_job_fits_in_before_one_whose_start_is_foreseen(cluster):
    running = cluster.submit("-p", "gpu", "-t", "60", "--wrap", UNTIL_GO)
    wide = cluster.submit("-p", "gpu", "--exclusive", "--wrap", "true")
    long = cluster.submit("-p", "gpu", "-t", "90", "--nice=500", "--wrap", "true")
    cluster.wait_for_state(cluster.submit("-p", "gpu", "-t", "30", "--wrap", "true"), "COMPLETED")
    assert cluster.state(long) == "PENDING"
    end = cluster.out("squeue", "-h", "-j", running, "-o", "%e")
    assert cluster.out("squeue", "--start", "-h", "-j", wide).split()[5] == end
    later = datetime.datetime.fromisoformat(end) + datetime.timedelta(days=2)
    assert f"StartTime={later.isoformat()}" in cluster.out("scontrol", "show", "job", long)


def test_sprio_and_sshare_show_the_parts(cluster):
    cluster.submit("-N4", "--exclusive", "--wrap", UNTIL_GO, uid=ALICE)
    job = cluster.submit("-n64", "--nice=7", "--wrap", "true", uid=BOB)
    held = cluster.submit("--hold", "--wrap", "true", uid=BOB)
    [row] = cluster.out("sprio", "-h", "-o", "%i %Y %A %F %J %V %j").splitlines()
    number, total, *parts, size = row.split()
    assert (number, int(total), size) == (job, sum(map(int, parts)) - 7, "0.5000000")
    assert "Unable to find jobs" in cluster.out("sprio", "-j", held)
    assert cluster.out("sprio", "-wh").split() == ["Weights", "1000", "10000", "500", "5000", "10000"]

    def usage():
        rows = cluster.out("sshare", "-aUnP", "-o", "User,RawUsage,NormShares").split()
        return {user: (int(used), part) for user, used, part in (row.split("|") for row in rows)}

    wait_for(lambda: usage()[str(ALICE)][0] >= 128, "the running job to be charged")
    assert usage()[str(BOB)] == (0, f"{1 / len(usage()):f}")
    assert cluster.out("sshare", uid=BOB).splitlines()[-1].split()[:3] == ["root", str(BOB), "1"]


def simulate(trace, *options):
    return subprocess.run([SANITIZED / "bin/drover", "simulate", "-", *options], input=trace, text=True,
                          capture_output=True)


def test_a_trace_is_replayed_without_a_head_node():
    trace = "; MaxProcs: 2\n" + JOB.format(1, 0, 100, 2) + JOB.format(2, 40, 20, 2)
    assert json.loads(simulate(trace, "--policy", "easy", "--json").stdout) == {
        "jobs": 2, "mean_wait_s": 30, "max_wait_s": 60, "mean_bounded_slowdown": 2.5, "utilization": 1,
        "left_out": 0}
    assert "Longest wait:           0:00" in simulate(trace, "--cpus=4", "--policy=age_weight=5").stdout
    assert "line 3: it has 17 fields" in simulate(trace[:-4]).stderr
    assert "no setting 'luck'" in simulate(trace, "--policy=luck=1").stderr
