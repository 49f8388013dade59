"""Coming by BMCs' logins and changing them, against ipmi_sim. test_vm_path.py has the in-band set-up."""
import json

import pytest

from bmcs import PASSWORD, USER, Bmc
from lab import SANITIZED, running_lab, wait_for
from support import background, records

pytest_plugins = ["local_labs"]
LOGIN = ["--user", USER, "--password-file", "-"]


def listed(lab):
    return {bmc["node"]: bmc for bmc in json.loads(lab.out("drover", "bmc", "list", "--json"))}


def stored(lab, name):
    return next(node for node in records(lab, "node").values() if node["name"] == name)


def opens(bmc, password):
    """By a client that is not Drover."""
    return bmc.lab.run("ipmitool", "-I", "lanplus", "-C", "3", "-H", bmc.address, "-U", USER, "-E", "power",
                       "status", env={"IPMI_PASSWORD": password}, status=None).returncode == 0


def test_a_spreadsheet_is_imported_whole_or_not_at_all(pair):
    sheet = ("\ufeffRack 7;;;;\r\nNode;IP;BMC IP;User name;Password\r\n"
             f"r7a;10.1.1.1;10.77.254.1;admin;{PASSWORD}\r\n;;10.77.254.2;root;\"a;\"\"b\"\r\n;;;;\r\n")

    def load(text, *options, **more):
        return pair.run("drover", "bmc", "import", "-", *options, input=text, **more)

    assert "line 6: 10.77.254.1 comes twice" in load(sheet + ";;10.77.254.1;a;b", status=1).stderr
    assert "line 6: it has no password" in load(sheet + ";;10.77.254.3;a", status=1).stderr
    assert load(sheet, "--dry-run").stdout == "n3,r7a: would be added\n"
    assert list(listed(pair)) == ["n1", "n2"]

    with Bmc(pair, 1).running():
        assert load(sheet).stdout == "n3,r7a: added\n"
        assert stored(pair, "n3")["bmc_password"] == 'a;"b'
        assert pair.out("drover", "power", "status", "r7a") == "r7a: off"
    assert [bmc["outcome"] for bmc in json.loads(load(sheet, "--json").stdout)] == ["unchanged"] * 2
    row = pair.out("drover", "bmc", "list", "r7a").splitlines()[1]
    assert row.split()[:6] == ["r7a", "10.77.254.1", "admin", "ipmi", "3", "opensesspriv"]

    assert pair.out("drover", "bmc", "forget", "r7a,n3") == "n3,r7a: login forgotten"
    assert "bmc_password" not in stored(pair, "r7a")
    assert "no login" in pair.run("drover", "power", "on", "r7a", status=1).stderr


def test_a_file_of_passwords_that_others_can_read_is_refused(cluster):
    sheet = cluster.home / "bmcs.csv"
    sheet.write_text("address\n10.77.254.1\n")
    sheet.chmod(0o644)
    assert "chmod it to 600" in cluster.run("drover", "bmc", "import", sheet, status=1).stderr
    sheet.chmod(0o600)
    done = cluster.out("drover", "bmc", "import", sheet, "--dry-run", *LOGIN, input="x")
    assert done == "n5: would be added"


@pytest.mark.parametrize("command", ["list", "setup all", "rotate all", "forget all", "scan 10.77.254.1"])
def test_an_ordinary_user_may_do_none_of_it(cluster, command):
    assert "only root" in cluster.run("drover", "bmc", *command.split(), uid=1234, status=1).stderr


def test_an_agent_that_has_no_machine_of_its_own_sets_up_no_bmc(cluster):
    assert "n[1-4]: its agent is stateless" in cluster.run("drover", "bmc", "setup", "all", status=1).stderr


def test_a_scan_finds_bmcs_and_adds_those_that_take_the_login(pair):
    scan = ["drover", "bmc", "scan", "10.77.254.0/29"]
    other = Bmc(pair, 3, settings=f'user 2 true "{USER}" "another" admin 10')
    with Bmc(pair, 5).running() as last, Bmc(pair, 2).running(), other.running():
        assert [line.split() for line in pair.out(*scan).splitlines()[1:]] == [
            [f"10.77.254.{number}", "ipmi", "-", "found"] for number in (2, 3, 5)]
        done = pair.run(*scan, *LOGIN, "--json", input=PASSWORD, status=1)
        assert [(bmc["node"], bmc["outcome"]) for bmc in json.loads(done.stdout)] == [
            ("n3", "added"), (None, None), ("n4", "added")]
        assert done.stderr.startswith("10.77.254.3: ") and PASSWORD not in done.stdout + done.stderr
        pair.run("drover", "power", "on", "n4")
        assert last.is_on()


def test_a_rotation_outlasts_a_crash_and_no_two_clusters_draw_the_same_password(pair):
    def rotate(bmc):
        bmc.register("b")
        assert bmc.lab.out("drover", "bmc", "rotate", "b") == "b: password changed"
        return stored(bmc.lab, "b")["bmc_password"]

    with running_lab(SANITIZED, "--local", "1") as second, Bmc(second, 1).running() as bmc:
        elsewhere = rotate(bmc)
    with Bmc(pair, 1).running() as bmc:
        first = rotate(bmc)
        assert first != elsewhere and opens(bmc, first) and not opens(bmc, PASSWORD)

        with background(pair, "drover", "bmc", "rotate", "b") as rotation:
            wait_for(lambda: stored(pair, "b").get("bmc_password") != first or
                     stored(pair, "b").get("bmc_next_password"), "the new password")
            pair.manage("crash")
            assert rotation.communicate(timeout=120)[0] == "b: password changed\n"
        last = stored(pair, "b")["bmc_password"]
        assert opens(bmc, last) and not opens(bmc, first)
    shown = pair.log("headnode") + json.dumps([listed(pair), pair.timeline("b")])
    assert first not in shown and last not in shown
