"""Jobs in cgroups, on a virtual machine with two NUMA nodes, each with one CPU and one stand-in GPU."""
import pytest

from lab import BUILD, running_lab, wait_for
from support import text_of, wait_for_empty_queue, wait_for_text
from vm import USER1, USER2, set_hardware, wait_until_in_service

pytest_plugins = ["vm"]

UNTIL_GO = "until [ -e go ]; do sleep 0.3; done"
# A stand-in has no driver, so opening it fails either way: with ENXIO where it is allowed.
LOOK = """
    cpus=$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)
    opens=$(for k in 0 1 ctl; do cat /dev/nvidia$k 2>&1 | grep -q 'No such device' && printf $k,; done)
    echo cpus=$cpus cuda=${CUDA_VISIBLE_DEVICES-unset} opens=$opens
"""


def hog(megabytes):
    return f"dd if=/dev/zero of=/dev/null bs={megabytes}M count=1 2>/dev/null"


class Node:
    def __init__(self, lab, name, cgroup):
        self.lab, self.name, self.cgroup = lab, name, cgroup

    def root(self, script, **options):
        done = self.lab.out("drover", "exec", self.name, "--", "sh", "-c", script, **options)
        return "\n".join(line.removeprefix(f"{self.name}: ") for line in done.splitlines())

    def submit(self, script, *options, output="out", uid=USER1):
        return self.lab.submit("-w", self.name, "--mem=100M", "-o", output, *options, "--wrap", script,
                               uid=uid)

    def finish(self, script, *options):
        job = self.submit(script, *options)
        wait_for_empty_queue(self.lab)
        return job

    def start(self, script, *options, output="out", uid=USER1):
        """Runs the script in a job that then lasts until the file "go" appears."""
        job = self.submit(f"{script}\necho started; {UNTIL_GO}; exit 7", *options, output=output, uid=uid)
        wait_for_text(self.lab.home / output, "started")
        return job

    def output(self, name="out"):
        return text_of(self.lab.home / name)

    def account(self, step, field):
        rows = self.lab.out("sacct", "-nP", "--units=M", "-j", step.split(".")[0], "-o", f"JobID,{field}")
        return dict(row.split("|") for row in rows.splitlines())[step]

    def peak_mb(self, step):
        return float(self.account(step, "MaxRSS").rstrip("M"))

    def leftovers(self):
        """The dead do not count: busybox's init takes up to a second to reap them."""
        return self.root(f"ls -d {self.cgroup}/job_* /var/lib/drover-agent/tmp/job_* /run/drover/jobs/* "
                         f"2>/dev/null; grep -ls '^Uid:.{USER1}' /proc/[0-9]*/status | "
                         "xargs -r grep -Ls '^State:.Z'; true")

    def agent(self):
        return self.root("echo $PPID", status=None)

    def restart_agent(self, command):
        old = self.agent()
        self.root(command, status=None)
        wait_for(lambda: (new := self.agent()).isdigit() and new != old, "the agent to be back")


@pytest.fixture(scope="module")
def small():
    with running_lab(BUILD, "--vms", "1", "--off") as lab:
        set_hardware(lab, "n1", "cpus=2 numa_nodes=2 memory_mb=768 gpus=2")
        lab.run("drover", "power", "on", "n1")
        wait_until_in_service(lab, "n1")
        yield Node(lab, "n1", "/sys/fs/cgroup/drover")


@pytest.fixture(scope="module")
def systemd(debian):
    return Node(debian, "n2", "/sys/fs/cgroup/system.slice/drover-jobs.scope")


@pytest.fixture(params=["small", pytest.param("systemd", marks=pytest.mark.full)])
def node(request):
    node = request.getfixturevalue(request.param)
    yield node
    node.lab.run("scancel", "--state=PENDING,RUNNING")
    wait_for_empty_queue(node.lab)
    node.lab.run("find", ".", "-maxdepth", "1", "-type", "f", "-delete")
    assert node.leftovers() == ""


def under_systemd(test):
    return pytest.mark.full(pytest.mark.parametrize("node", ["systemd"], indirect=True)(test))


def test_each_job_opens_only_its_own_gpu_and_runs_beside_it(node):
    first = node.start(LOOK, "--gres=gpu:1", output="first")
    node.start(f"{LOOK}\nsrun sh -c 'echo step=$CUDA_VISIBLE_DEVICES'", "--gres=gpu:1", output="second",
               uid=USER2)
    assert node.output("first") == "cpus=0 cuda=0 opens=0,ctl,\nstarted\n"
    assert node.output("second") == "cpus=1 cuda=0 opens=1,ctl,\nstep=0\nstarted\n"
    node.lab.run("scancel", first)
    node.start(LOOK, output="third")
    assert node.output("third") == "cpus=0 cuda=unset opens=ctl,\nstarted\n"


def test_a_job_with_everything_gets_everything(node):
    node.finish(f"{LOOK}\nulimit -l; cat /proc/self/oom_score_adj", "-c2", "--gres=gpu:2")
    assert node.output() == "cpus=0-1 cuda=0,1 opens=0,1,ctl,\nunlimited\n0\n"


def test_a_gpu_whose_file_is_made_later_is_denied_and_infiniband_is_not(node):
    node.root("rm /dev/nvidia1; mknod -m 666 /dev/uverbs c 231 192")
    try:
        node.submit(f"echo started; {UNTIL_GO}; cat /dev/uverbs; {LOOK}", "--gres=gpu:1")
        wait_for_text(node.lab.home / "out", "started")
    finally:
        node.root("mknod -m 666 /dev/nvidia1 c 195 1")
    (node.lab.home / "go").touch()
    wait_for_text(node.lab.home / "out", "opens=0,ctl,")
    node.root("rm /dev/uverbs")
    assert "No such device" in node.output()


def test_a_job_cannot_leave_its_cores(node):
    node.finish(f"taskset -p 3 $$ >/dev/null; {LOOK}")
    assert node.output().startswith("cpus=0 ")


def test_a_job_over_its_memory_is_killed_and_told_so(node):
    job = node.finish(f"exec {hog(150)}")
    assert node.account(job, "State") == "OUT_OF_MEMORY"
    assert "oom-kill" in node.output() and "limit of 100" in node.output()
    assert 95 <= node.peak_mb(f"{job}.batch") <= 101


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_a_child_killed_for_memory_is_recorded_though_the_script_succeeds(node, launcher):
    job = node.finish(f"{launcher} sh -c '{hog(150)}; true'; echo carried on")
    assert "carried on" in node.output() and "ran out of memory" in node.output()
    assert node.account(f"{job}.{0 if launcher else 'batch'}", "State") == "OUT_OF_MEMORY"
    assert (f"oom-kill event(s) in StepId={job}.0 on" in node.output()) == bool(launcher)
    assert "memory" in node.lab.out("drover", "why", job)


def test_the_peak_has_a_brief_spike_in_it_and_no_page_cache(node):
    job = node.finish(f"srun {hog(60)}; dd if=/dev/zero of=$TMPDIR/file bs=1M count=150 2>/dev/null")
    assert node.account(job, "State") == "COMPLETED"
    assert 60 <= node.peak_mb(f"{job}.0") < 70
    assert node.peak_mb(f"{job}.batch") < 30
    assert node.account(f"{job}.0", "TotalCPU").strip("0:.")


def test_nothing_outlives_the_script_after_a_double_fork(node):
    job = node.finish("(trap '' TERM HUP; setsid sh -c 'while :; do sleep 7200 & touch forked; done' &);"
                      "until [ -e forked ]; do sleep 0.1; done")
    assert node.account(job, "State") == "COMPLETED"
    assert node.leftovers() == ""


@pytest.mark.parametrize("step", ["-1", "0"])
def test_nothing_outlives_a_killed_shepherd(node, step):
    job = node.submit("srun sh -c '(setsid sleep 7201 &); echo started; exec sleep 7201'", "--no-requeue")
    wait_for_text(node.lab.home / "out", "started")
    node.root(f"kill -KILL $(readlink /var/lib/drover-agent/steps/{job}.1.{step}/pid)")
    wait_for_empty_queue(node.lab)
    assert node.account(job, "State") != "COMPLETED"
    assert node.leftovers() == ""


def test_a_process_that_joins_as_a_login_shares_the_limits_and_the_end(node):
    job = node.start("true", "--gres=gpu:1")
    join = f"echo $$ >$(sed -n 's/^cgroup //p' /run/drover/jobs/{job})/cgroup.procs; "
    assert node.root(join + LOOK) == "cpus=0 cuda=unset opens=0,ctl,"
    login = node.root(join + "setsid sleep 7202 >/dev/null 2>&1 & echo $!")
    (node.lab.home / "go").touch()
    wait_for_empty_queue(node.lab)
    wait_for(lambda: node.root(f"[ -e /proc/{login} ] || echo gone") == "gone", "the login to be reaped")


def check_jobs_outlive(node, command):
    job = node.start(LOOK, output="first")
    node.root(f"mkdir {node.cgroup}/job_99999.1")
    node.restart_agent(command)
    node.start(LOOK, output="second")
    assert {node.output(name).split()[0] for name in ("first", "second")} == {"cpus=0", "cpus=1"}
    (node.lab.home / "go").touch()
    wait_for_empty_queue(node.lab)
    assert node.account(job, "ExitCode") == "7:0"


def test_a_new_agent_keeps_the_jobs_and_their_cores_and_removes_stale_cgroups(node):
    check_jobs_outlive(node, "kill -KILL $PPID")


@under_systemd
def test_jobs_outlive_all_that_is_in_the_agents_unit(node):
    check_jobs_outlive(node, "systemd-run sh -c 'systemctl kill -s KILL drover-agent; systemctl stop "
                             "drover-agent; systemctl daemon-reload; systemctl start drover-agent'")


@under_systemd
def test_the_scope_is_delegated_and_comes_back_after_it_is_stopped(node):
    assert node.root("systemctl show --value -p Delegate drover-jobs.scope") == "yes"
    node.root("systemctl stop drover-jobs.scope")
    node.finish("cat /proc/self/cgroup")
    assert node.output().startswith("0::/system.slice/drover-jobs.scope/job_")


@under_systemd
def test_a_job_runs_again_after_an_orderly_reboot(node):
    job = node.submit(f'echo run ${{SLURM_RESTART_COUNT-0}}; {UNTIL_GO}')
    wait_for_text(node.lab.home / "out", "run 0")
    node.root("systemctl reboot", status=None)
    wait_for(lambda: "run 1" in node.output() or node.lab.state(job) == "FAILED", "the second run", 900)
    assert node.lab.state(job) == "RUNNING"
