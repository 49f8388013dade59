"""Other firmware, other hardware and a real distribution."""
import pytest

from lab import BUILD, running_lab, wait_for
from vm import BOOT_TIMEOUT, disk, set_hardware, wait_until_in_service

pytest_plugins = ["vm"]
pytestmark = pytest.mark.full


def test_uefi_nodes_install_and_reimage():
    with running_lab(BUILD, "--vms", "1", "--uefi") as lab:
        assert lab.nodes()["n1"]["inventory"]["system"]["firmware"] == "uefi"
        lab.run("drover", "node", "reimage", "n1", "--wait", timeout=BOOT_TIMEOUT)
        assert lab.out("srun", "ls", "-d", "/sys/firmware/efi") == "/sys/firmware/efi"


@pytest.mark.parametrize("bus, nic, device", [("nvme", "e1000e", "nvme0n1"), ("scsi", "e1000", "sda")])
def test_other_disks_and_network_cards_install(blank_vm, bus, nic, device):
    set_hardware(blank_vm, "n1", f"disk_bus={bus}\nnic={nic}")
    blank_vm.run("drover", "power", "on", "n1")
    wait_until_in_service(blank_vm, "n1")
    inventory = blank_vm.nodes()["n1"]["inventory"]
    assert [disk["name"] for disk in inventory["disks"]] == [device]
    assert [card["driver"] for card in inventory["nics"]] == [nic]
    assert blank_vm.out("srun", "hostname") == "n1"


def test_four_kinds_of_hardware_land_in_four_classes_and_a_pulled_disk_is_noticed():
    with running_lab(BUILD, "--vms", "3", "--gpu-node", "--off") as lab:
        shelf = ["-device virtio-scsi-pci"]
        for slot in range(7):
            with open(disk(lab, "n3", f"data{slot}.raw"), "wb") as file:
                file.truncate(16 << 30)
            shelf.append(f"-drive if=none,id=d{slot},file=data{slot}.raw,format=raw"
                         f" -device scsi-hd,drive=d{slot},scsi-id={slot},serial=SHELF{slot}")
        set_hardware(lab, "n3", f"extra=({' '.join(shelf)})")
        lab.run("drover", "power", "on", "n[1-3]")
        wait_until_in_service(lab, "all")
        nodes = lab.nodes()
        assert {name: (node["class"], node["partitions"]) for name, node in nodes.items()} == {
            "n1": ("standard", ["batch", "standard"]),
            "n2": ("highmem", ["batch", "highmem"]),
            "n3": ("storage", ["storage"]),
            "n4": ("gpu", ["batch", "gpu"]),
        }
        disks = nodes["n3"]["inventory"]["disks"]
        assert [d["smart"]["passed"] for d in disks if d["kind"] == "nvme"] == [True]
        assert "no nodes that run jobs" in lab.run("srun", "-p", "storage", "true", status=1).stderr
        assert lab.out("srun", "--gres=gpu:a100:1", "hostname") == "n4"

        pulled = next(d for d in disks if d["serial"] == "SHELF4")
        lab.run("drover", "exec", "n3", "--", "sh", "-c",
                f"echo 1 >/sys/block/{pulled['name']}/device/delete")
        hold = wait_for(lambda: lab.nodes()["n3"]["holds"], "n3 to be held")[0]
        assert f"the disk SHELF4 at {pulled['by_path']} is gone" in hold["reason"]


def test_debian_runs_the_agent_under_systemd_and_a_job_outlives_its_restart(debian):
    lab = debian

    def on_node(*command):
        return lab.out("drover", "exec", "n1", "--", *command)

    assert on_node("systemctl", "is-system-running", "--wait") == "running"
    job = lab.submit("-w", "n1", "--wrap", "until rm restarted; do sleep 0.2; done")
    lab.wait_for_state(job, "RUNNING")
    agent = on_node("systemctl", "show", "--value", "-p", "MainPID", "drover-agent")
    lab.run("drover", "exec", "n1", "--", "systemctl", "restart", "drover-agent", status=None)
    wait_until_in_service(lab, "n1")
    assert on_node("systemctl", "show", "--value", "-p", "MainPID", "drover-agent") != agent
    assert lab.state(job) == "RUNNING"
    (lab.home / "restarted").touch()
    lab.wait_for_state(job, "COMPLETED")
