"""Drover's wire format, for the small programs that tests run inside a lab. See support.python()."""
import json
import os
import socket
import struct
import sys  # noqa: F401


def local():
    """A connection to the head node if it runs here, and else to the agent."""
    name = "headnode" if os.path.exists("/run/drover/headnode.sock") else "agent"
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(120)
    connection.connect(f"/run/drover/{name}.sock")
    return connection


def frame(payload_bytes=0, **header):
    """A request, up to where its payload starts."""
    text = json.dumps(header).encode()
    return b"DR\1\1" + struct.pack("!III", 7, len(text), payload_bytes) + text


def call(connection, payload=b"", **header):
    """The header of the first answer."""
    connection.sendall(frame(len(payload), **header) + payload)
    with connection.makefile("rb") as answer:
        header_bytes, payload_bytes = struct.unpack("!8xII", answer.read(16))
        return json.loads(answer.read(header_bytes + payload_bytes)[:header_bytes])
