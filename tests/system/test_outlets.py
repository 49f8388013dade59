"""Nodes that are switched by a site's command."""
import contextlib
import json
import os
from pathlib import Path

import pytest

from lab import SANITIZED, running_lab, wait_for
from support import background

# Where Debian's package is installed, or was unpacked.
POWERMAN = Path(os.environ.get("POWERMAN_ROOT", "/"))

PDU = """#!/bin/sh
cd "${0%/*}"
echo "$# $*" >>calls
[ ! -e "broken$2-$3" ] || { echo "no answer from the PDU" >&2; exit 2; }
case $2 in
--query) cat "$3" ;;
*) echo "${2#--}" >"$3" ;;
esac
"""


@contextlib.contextmanager
def configured(lab, command):
    path = lab.dir / "drover.conf"
    before = path.read_text()
    path.write_text(f"{before}\n[power]\nstart_time = 0\noutlet_nodes = n[1-2]\noutlet_command = {command}\n")
    lab.run("drover", "config", "reload")
    try:
        yield
    finally:
        path.write_text(before)
        lab.run("drover", "config", "reload")


@pytest.fixture(scope="module")
def site():
    with running_lab(SANITIZED, "--local", "3") as lab:
        yield lab


@pytest.fixture
def pdu(site, request):
    folder = site.dir / request.node.name
    folder.mkdir()
    (folder / "pdu").write_text(PDU)
    (folder / "pdu").chmod(0o755)
    for node in ("n1", "n2"):
        (folder / node).write_text("on\n")
    with configured(site, f"{folder}/pdu 'rack 1'"):
        yield folder


def states(lab, status=0):
    answers = json.loads(lab.out("drover", "power", "status", "n[1-2]", "--json", status=status))
    return {answer["node"]: answer["outcome"] or answer["error"] for answer in answers}


def switches(pdu):
    return [line for line in (pdu / "calls").read_text().splitlines() if "--query" not in line]


def test_a_node_is_switched_by_the_command(site, pdu):
    assert states(site) == {"n1": "on", "n2": "on"}
    site.run("drover", "power", "off", "n1")
    assert states(site) == {"n1": "off", "n2": "on"}
    site.run("drover", "power", "on", "n[1-2]")
    site.run("drover", "power", "cycle", "n2")
    assert switches(pdu) == [f"3 rack 1 {call}" for call in ("--off n1", "--on n1", "--off n2", "--on n2")]


def test_a_failure_names_the_node_and_quotes_the_command(site, pdu):
    (pdu / "broken--off-n2").touch()
    done = site.run("drover", "power", "off", "n[1-2]", status=1)
    assert "n2: its outlet command failed" in done.stderr
    assert "status 2: no answer from the PDU" in done.stderr
    assert sorted(switches(pdu)) == ["3 rack 1 --off n1", "3 rack 1 --off n2"]
    assert states(site) == {"n1": "off", "n2": "on"}
    (pdu / "broken--query-n2").touch()
    assert "no answer from the PDU" in states(site, status=1)["n2"]
    (pdu / "n1").write_text("perhaps\n")
    assert "to print on or off, not 'perhaps" in states(site, status=1)["n1"]


def test_what_an_outlet_cannot_do_is_refused(site, pdu):
    assert "only an outlet" in site.run("drover", "power", "reset", "n1", status=1).stderr
    site.run("drover", "power", "off", "n3", status=1)
    assert switches(pdu) == []


@pytest.mark.skipif(not (POWERMAN / "usr/sbin/vpcd").exists(), reason="powerman is not installed")
def test_powerman_needs_no_wrapper(site):
    """n2 has two power supplies."""
    config = site.dir / "powerman.conf"
    config.write_text(f'listen "127.0.0.1:10101"\ninclude "{POWERMAN}/etc/powerman/vpc.dev"\n'
                      f'device "pdu" "vpc" "{POWERMAN}/usr/sbin/vpcd |&"\n'
                      'node "n1,n2a,n2b" "pdu"\nalias "n2" "n2a,n2b"\n')
    client = POWERMAN / "usr/bin/powerman"
    with configured(site, client):
        assert "could not connect" in states(site, status=1)["n1"]
        with background(site, POWERMAN / "usr/sbin/powermand", "--foreground", "--conf", config):
            wait_for(lambda: site.run(client, "-q", status=None).returncode == 0, "powerman to answer")
            assert states(site) == {"n1": "off", "n2": "off"}
            site.run("drover", "power", "on", "n[1-2]")
            site.run(client, "--off", "n2a")
            assert states(site) == {"n1": "on", "n2": "on"}
            site.run("drover", "power", "off", "n2")
            assert site.out(client, "-q").split() == ["on:", "n1", "off:", "n2a,n2b", "unknown:"]
