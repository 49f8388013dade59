"""Changing a lab's virtual machines, and looking at their disks.

A test file takes the fixture "debian" with pytest_plugins = ["vm"]. Importing it would make a second lab.
PYTEST_DONT_REWRITE, since other files may have imported this one by then.
"""
import errno
import hashlib
import os

import pytest

from lab import BUILD, running_lab, wait_for

BOOT_TIMEOUT = 900
BLOCK = 1 << 20
# The accounts of a Debian lab.
USER1, USER2, ADMIN = 2001, 2002, 2003


def set_hardware(lab, name, settings):
    with open(lab.dir / "vms" / name / "hardware", "a") as file:
        file.write(settings + "\n")


def disk(lab, name, file="disk.raw"):
    return lab.dir / "vms" / name / file


def fingerprint(path):
    """A hash of a sparse file's contents. What counts as a hole changes as the file is read."""
    digest = hashlib.sha256(str(path.stat().st_size).encode())
    with open(path, "rb", buffering=0) as file:
        offset = 0
        while True:
            try:
                offset = os.lseek(file.fileno(), offset, os.SEEK_DATA) // BLOCK * BLOCK
            except OSError as error:
                assert error.errno == errno.ENXIO
                return digest.hexdigest()
            block = os.pread(file.fileno(), BLOCK, offset)
            if block != bytes(len(block)):
                digest.update(str(offset).encode() + block)
            offset += BLOCK


def wait_until_in_service(lab, nodes):
    lab.run("drover", "node", "wait", nodes, "--timeout", BOOT_TIMEOUT, timeout=BOOT_TIMEOUT + 60)


def wait_for_note(lab, name, text, count=1):
    wait_for(lambda: sum(text in note for note in lab.timeline(name)) >= count, f"'{text}' on {name}",
             BOOT_TIMEOUT)


def wait_for_console(lab, name, text, count=1):
    wait_for(lambda: lab.log(name).count(text) >= count, f"'{text}' on the console of {name}", BOOT_TIMEOUT)


@pytest.fixture(scope="session")
def debian():
    """Two Debian machines, shared by all files, so leave them as they were and without jobs.

    n1 has one CPU and 1 GiB. n2 has 4 GiB and two NUMA nodes, each with one CPU and one stand-in GPU.
    """
    with running_lab(BUILD, "--vms", "2", "--image", "debian", "--off") as lab:
        set_hardware(lab, "n1", "memory_mb=1024")
        set_hardware(lab, "n2", "gpus=2")
        lab.run("drover", "power", "on", "n[1-2]")
        wait_until_in_service(lab, "n[1-2]")
        yield lab
