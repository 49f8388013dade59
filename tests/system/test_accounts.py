"""Accounts, QOS and limits, as an admin and users meet them."""
import pytest

from support import ALICE, BOB, UNTIL_GO, wait_for_empty_queue

pytest_plugins = ["local_labs"]

FLAT_FILE = """\
QOS - 'long':Priority=5:MaxJobsPerUser=2:MaxWallDurationPerJob=2880
Cluster - 'elsewhere':Fairshare=1:MaxSubmitJobs=500
Parent - 'root'
Account - 'bio':Description='Cells: all kinds':Organization='uni':Fairshare=80:QOS='+long'
Parent - 'bio'
User - 'ann':DefaultAccount='flies':Fairshare=2
Account - 'flies':GrpTRES=cpu=64,gres/gpu=1,mem=125G:MaxJobs=3
Parent - 'flies'
User - 'ann':DefaultAccount='flies':DefaultQOS='long'
"""


def change(lab, words, **options):
    return lab.run("sacctmgr", "-i", *words.split(), **options)


def show(lab, words, **options):
    return lab.out("sacctmgr", "-nP", "show", *words.split(), **options).splitlines()


def reason(lab, job):
    return lab.out("squeue", "-h", "-j", job, "-o", "%r")


def clear(lab):
    lab.run("scancel", "--state=PENDING,RUNNING")
    wait_for_empty_queue(lab)
    change(lab, "modify account root set MaxSubmitJobs=-1")
    for kind in "user", "account", "qos":
        names = set(show(lab, f"{kind} format=name")) - {"root", "normal"}
        if names:
            change(lab, f"delete {kind} {','.join(names)}")


@pytest.fixture
def site(cluster):
    yield cluster
    clear(cluster)


def test_a_limit_on_a_user_holds_through_a_crash_and_is_explained(site):
    assert "Modified user associations" in change(site, f"modify user name={ALICE} set GrpCPUs=32").stdout
    change(site, f"modify user name={ALICE} set GrpMem=128000")
    listing = site.out("sacctmgr", "show", "account", "withassoc", uid=BOB)
    [row] = [line.split() for line in listing.splitlines() if str(ALICE) in line]
    assert row[-5:] == [str(ALICE), "1", "32", "128000", "normal"]
    first, second = (site.submit("-c20", "--mem=1G", "-A", "any", "--wrap", UNTIL_GO, uid=ALICE)
                     for _ in "12")
    site.wait_for_state(first, "RUNNING")
    site.manage("crash")
    site.run("drover", "node", "wait", "all")
    assert reason(site, second) == "AssocGrpCpuLimit"
    assert "may have 32 CPUs in use at once" in site.out("drover", "why", second, uid=ALICE)
    assert "will never start" in site.run("sbatch", "-n33", "--wrap", "true", uid=ALICE).stderr
    assert "waiting or running" in change(site, f"delete user {ALICE}", status=1).stderr
    (site.home / "go").touch()
    site.wait_for_state(second, "COMPLETED")


def test_a_qos_limits_gpus_and_adds_priority(site):
    change(site, "add qos gpu Priority=10 MaxTRESPerUser=gres/gpu=1")
    jobs = [site.submit("--qos=gpu", "--gpus=1", "--wrap", UNTIL_GO, uid=uid) for uid in (ALICE, ALICE, BOB)]
    site.wait_for_state(jobs[2], "RUNNING")
    assert reason(site, jobs[1]) == "QOSMaxGRESPerUser"
    assert site.out("sprio", "-h", "-j", jobs[1], "-o", "%Q %q %n") == "10000 1.0000000 gpu"
    plain = site.submit("--hold", "--wrap", "true")
    assert site.out("squeue", "-h", "-q", "normal", "-o", "%i") == plain
    normal = site.out("sacct", "-nPq", "normal", "-j", f"{plain},{jobs[0]}", "-o", "jobid,qos")
    assert normal == f"{plain}|normal"
    assert "Invalid qos specification" in site.run("sbatch", "--qos=gpus", "--wrap", "true", status=1).stderr


def test_the_tree_is_shown_as_tools_and_people_ask_for_it(site):
    change(site, "add account bio Fairshare=80")
    change(site, "create acct name=chem share=20")
    change(site, "add account flies parent=bio maxwall=1-0")
    change(site, f"add user {ALICE} account=flies,chem")
    name = show(site, "cluster format=cluster")[0]
    assert show(site, f"users withassoc format=account,qos where user={ALICE} cluster={name}") == [
        "chem|normal", "flies|normal"]
    assert show(site, "user format=user,defaultaccount") == [f"{ALICE}|flies"]
    assert show(site, "assoc tree format=account,user,maxwall") == [
        "root||", " bio||", "  flies||1-00:00:00", f"   flies|{ALICE}|1-00:00:00", " chem||",
        f"  chem|{ALICE}|"]
    assert show(site, "assoc account=Bio withsubaccounts format=account,user") == [
        "bio|", "flies|", f"flies|{ALICE}"]
    assert show(site, "assoc onlydefaults format=account,user") == [f"flies|{ALICE}"]
    assert site.run("sacctmgr", "list", "account", "flies", "format=acc%-4,parentname").stdout == (
        "Acco ParentName \n---- ---------- \nfli+        bio \n")
    assert site.out("sshare", "-U", "--format", "Account%256", "--noheader", uid=ALICE).split() == [
        "flies", "chem"]
    flies = site.run("sshare", "-anP", "-A", "flies", "-o", "Account,User").stdout
    assert flies == f"flies|\n flies|{ALICE}\n"
    parts = site.out("sshare", "-nP", "-A", "bio,chem", "-o", "NormShares").split()
    assert float(parts[0]) == pytest.approx(4 * float(parts[1]), abs=1e-5)
    assert site.out("srun", "printenv", "SLURM_JOB_ACCOUNT", uid=ALICE) == "flies"
    assert "Invalid account" in site.run("sbatch", "-A", "bio", "--wrap", "true", uid=BOB, status=1).stderr


def test_a_change_is_confirmed_and_is_for_admins(site):
    assert "Changes Discarded" in site.out("sacctmgr", "add", "account", "bio", input="\n")
    change(site, "add account bio", uid=ALICE, status=1)
    assert show(site, "account bio") == []
    site.run("sacctmgr", "add", "account", "bio", input="y\n")
    assert change(site, "add account BIO", status=1).stdout == " Nothing new added.\n"
    assert "no uid for user 'nobdy'" in change(site, "modify user nobdy set MaxJobs=1", status=1).stderr
    assert change(site, "-Q modify user 65534 set MaxJobs=1").stdout == ""
    assert site.out("sacctmgr", "-nP", input="show user format=user,maxjobs\nexit\n") == "nobody|1"


def test_commands_are_read_from_a_file_however_it_was_saved(site):
    text = ("\ufeff# Ours\radd account\u00a0\u2018bio\u2019 description=\"#1 lab\"\u00a0# cells\r"
            "add user ann account=boi\r")
    assert "line 3: This account 'boi'" in site.run("sacctmgr", "-i", input=text, status=1).stderr
    assert show(site, "account bio format=account,description") == ["bio|#1 lab"]


def test_a_flat_file_loads_whole_or_not_at_all_and_a_dump_loads_again(site):
    file = site.home / "site.cfg"
    file.write_text(FLAT_FILE + "User - 'bo':QOS='short'\n")
    assert "site.cfg: line 10: QOS=short: This qos" in change(site, "load site.cfg", status=1).stderr
    assert show(site, "account format=account") == ["root"]
    file.write_text(FLAT_FILE, encoding="utf-8-sig", newline="\r\n")
    change(site, "load file=site.cfg")
    assert show(site, "assoc account=flies format=user,grptres,maxjobs,maxsubmit,qos,defaultqos") == [
        "|cpu=64,gres/gpu=1,mem=125G|3|500|long,normal|", "ann||3|500|long,normal|long"]

    def everything():
        return show(site, "account withassoc") + show(site, "user") + show(site, "qos") + show(site, "assoc")

    before = everything()
    change(site, "dump file=dump.cfg")
    clear(site)
    change(site, "load dump.cfg")
    assert everything() == before
