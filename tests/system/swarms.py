"""Local nodes that fetch an image as installers do, by tests/bench/swarm-node.c."""
import contextlib
import json
import random
import subprocess

from support import on_node


def noise_tree(folder, mebibytes):
    """Files of many sizes that do not compress."""
    chance, left = random.Random(1), mebibytes << 20
    folder.mkdir()
    while left:
        size = min(left, chance.randrange(1, 1 << chance.randrange(8, 22)))
        (folder / f"{left:010}").write_bytes(chance.randbytes(size))
        left -= size
    return folder


class Image:
    def __init__(self, lab, tree):
        self.tree, self.folder = tree, lab.dir / "head/images"
        before = set(self.folder.glob("*"))
        self.id = lab.out("drover", "image", "pack", tree, self.folder)
        self.objects = {path.name: path.stat().st_size for path in set(self.folder.glob("*")) - before}
        self.bytes = sum(self.objects.values())


def sent_by_head(lab):
    """Bytes that the head node has put on the provisioning network, with all headers."""
    return json.loads(lab.out("ip", "-s", "-j", "link", "show", "br0"))[0]["stats64"]["tx"]["bytes"]


class Fetcher:
    """It unpacks into a new folder, and then serves its peers until it is told to leave."""

    def __init__(self, lab, build, node, image, root, *cache_bytes, prefix=()):
        root.mkdir()
        self.image, self.root, self.log = image, root, root.with_suffix(".log")
        with open(self.log, "w") as log:
            self.process = lab.start(*on_node(lab, node), *prefix, build / "bench/swarm-node",
                                     lab.dir / "nodes" / node, image.id, root, *cache_bytes, stderr=log)

    def leave(self):
        self.process.stdin.close()

    def wait_until_unpacked(self):
        assert self.process.stdout.readline() == "unpacked\n", self.log.read_text()

    def check(self):
        subprocess.run(["diff", "-rq", "--no-dereference", self.image.tree, self.root], check=True)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.leave()
        if failure:
            self.process.terminate()
        with contextlib.closing(self.process.stdout):
            self.process.wait(timeout=120)
