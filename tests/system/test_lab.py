"""drover-lab itself."""
import contextlib
import glob
import os
from pathlib import Path

from lab import SANITIZED, running_lab
from support import UNTIL_GO, wait_for_text

pytest_plugins = ["local_labs"]


def users_of(namespaces):
    """A link to its namespace for each process that is in one of them."""
    found = []
    for link in glob.glob("/proc/[0-9]*/ns/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) in namespaces:
                found.append(link)
    return found


def test_down_leaves_no_process_mount_or_namespace(pair):
    pair.submit("-o", "out", "--wrap", f"trap '' TERM; echo ready; {UNTIL_GO}")
    wait_for_text(pair.home / "out", "ready")
    namespaces = set(pair.out("sh", "-c", "readlink /proc/[0-9]*/ns/net /proc/1/ns/pid /proc/1/ns/mnt",
                              status=None).split())
    assert len(namespaces) == 5
    with contextlib.ExitStack() as stack:
        # Kept open, or the kernel could give their numbers to somebody else's new namespaces.
        for link in users_of(namespaces):
            with contextlib.suppress(OSError):
                stack.enter_context(open(link))
        pair.manage("down")
        assert not users_of(namespaces)
    mounts = Path("/proc/self/mountinfo").read_text()
    assert str(pair.dir) not in mounts and not any(namespace in mounts for namespace in namespaces)
    assert "no lab is running" in pair.run("true", status=1).stderr


def test_two_labs_do_not_see_each_other(pair):
    with running_lab(SANITIZED, "--local", "1") as other:
        pair.submit("--hold", "--wrap", "true")
        assert not other.out("squeue", "-h") and list(other.nodes()) == ["n1"]
        assert other.out("srun", "pwd") == str(other.home)
    assert pair.out("srun", "-w", "n2", "hostname") == "n2"


def test_run_passes_on_the_folder_streams_and_status(pair):
    done = pair.run("sh", "-c", "pwd; cat >&2; exit 9", input="fed", cwd=pair.dir, status=9)
    assert (done.stdout, done.stderr) == (f"{pair.dir}\n", "fed")
