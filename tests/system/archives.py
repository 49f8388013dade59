"""Tarballs, OCI archives and what "docker save" writes, made to order."""
import gzip
import hashlib
import io
import json
import tarfile

KERNEL = {"boot/vmlinuz-6.1": "kernel"}


def link(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def hard_link(target):
    return {"type": tarfile.LNKTYPE, "linkname": target}


def tar(members):
    """Each member is its content, or the fields of its header."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, what in members.items():
            info = tarfile.TarInfo(name)
            content = b"" if isinstance(what, dict) else what.encode() if isinstance(what, str) else what
            for field, value in what.items() if isinstance(what, dict) else ():
                setattr(info, field, value)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def configuration(layers, architecture="amd64"):
    diff_ids = ["sha256:" + sha256(layer) for layer in layers]
    return json.dumps({"architecture": architecture, "os": "linux", "rootfs": {"diff_ids": diff_ids}})


def oci(*images):
    """The members of an archive. Each image is its architecture and its layers."""
    members = {"oci-layout": '{"imageLayoutVersion": "1.0.0"}'}

    def blob(data):
        data = data if isinstance(data, bytes) else data.encode()
        members["blobs/sha256/" + sha256(data)] = data
        return {"digest": "sha256:" + sha256(data), "size": len(data)}

    manifests = []
    for architecture, layers in images:
        manifest = {"layers": [blob(gzip.compress(layer, mtime=0)) for layer in layers],
                    "config": blob(configuration(layers, architecture))}
        platform = {"os": "linux", "architecture": architecture}
        manifests.append({**blob(json.dumps(manifest)), "platform": platform})
    members["index.json"] = json.dumps({"manifests": [blob(json.dumps({"manifests": manifests}))]})
    return members


def docker(layers, architecture="amd64"):
    config = configuration(layers, architecture)
    name = sha256(config.encode()) + ".json"
    members = {f"{number}/layer.tar": layer for number, layer in enumerate(layers)}
    return {**members, name: config, "manifest.json": json.dumps([{"Config": name, "Layers": list(members)}])}
