"""The commands for overlays and syncs. Local nodes share this machine's root, so none may be synced."""
import json


def test_overlays_are_added_previewed_listed_and_removed(lab):
    (lab.home / "motd").write_bytes(b"a {{ class }} node\x1b\r\n")
    lab.run("drover", "overlay", "add", "/etc/motd", "motd", "--template")
    lab.run("drover", "overlay", "add", "/etc/key", "-", "--secret", "--for", "n[1-2]", input="hunter2")
    head = "1 file\n  /etc/motd (0644, root:root, template)\n"
    assert lab.out("drover", "overlay", "preview", "n[1-3]", "/etc/motd") == (
        f"n[1-2]: {head}    a standard node?\nn3: {head}    a gpu node?")

    done = lab.run("drover", "overlay", "preview", "n[2-3]", "/etc/key", "--json", status=1)
    assert done.stderr == "n3: it has no overlay of that path\n"
    assert [file["text"] for file in json.loads(done.stdout)[0]["files"]] == [None]
    assert "hunter2" not in done.stdout + lab.log("headnode")

    lab.run("drover", "overlay", "remove", "/etc/motd")
    assert lab.out("drover", "overlay", "list").split() == [
        "PATH", "FOR", "MODE", "OWNER", "KIND", "/etc/key", "n[1-2]", "0600", "root:root", "secret"]

    done = lab.run("drover", "node", "sync", "all", "--check", status=1)
    assert done.stderr == "n[1-4]: failed: it has no system that Drover installed\n"
    assert done.stdout == "0 ok, 0 drifted, 4 failed\n"
