"""ipmi_proxy.py FOLDER COUNT: BMCs with faults and quirks, at 10.77.253.1 and on, inside a lab.

Each stands before the simulator at 10.77.254.1, and behaves as the file FOLDER/N.mode says. It notes in
FOLDER/N.log each suite that it is offered and each user name that it is sent. The layouts are IPMI 2.0's.
"""
import ctypes
import hmac
import os
import random
import selectors
import socket
import struct
import sys
from pathlib import Path

from bmcs import PASSWORD

OPEN, OPENED, RAKP1, RAKP2, RAKP3, RAKP4 = range(0x10, 0x16)
SUITES = {(1, 1, 1): 3, (3, 4, 1): 17}
chance = random.Random(623)
crypto = ctypes.CDLL("libcrypto.so.3")


def kind(packet):
    return packet[5] & 0x3f if packet[4] == 6 else "hello"


def plus(payload_type, payload, session=bytes(4), sequence=0):
    return struct.pack("<6B4sIH", 6, 0, 255, 7, 6, payload_type, session, sequence, len(payload)) + payload


def checked(data):
    return data + bytes([-sum(data) % 256])


def garble(packet):
    at = chance.randrange(len(packet))
    noise = chance.randbytes(chance.choice([1, 4, 40, 1400]))
    longer = plus(packet[5], packet[16:] + noise, packet[6:10])
    shorter = plus(packet[5], packet[16:at], packet[6:10])
    return chance.choice([packet[:at], packet[:at] + noise, packet[:at] + noise[:1] + packet[at + 1:], longer,
                          shorter, packet[:14] + noise[:2] + packet[16:]])


def sign(key, data):
    return hmac.digest(key, data, "sha256")


def aes(key, iv, data, encrypt):
    schedule, out = ctypes.create_string_buffer(256), ctypes.create_string_buffer(len(data))
    (crypto.AES_set_encrypt_key if encrypt else crypto.AES_set_decrypt_key)(key, 128, schedule)
    crypto.AES_cbc_encrypt(data, out, ctypes.c_size_t(len(data)), schedule, ctypes.create_string_buffer(iv),
                           int(encrypt))
    return out.raw


class Suite17:
    """One session of a BMC that has only the suite which the simulator lacks. Its machine is on."""

    def __init__(self):
        self.own, self.nonce, self.guid, self.sequence = b"\2\0\0\0", os.urandom(16), os.urandom(16), 0

    def answer(self, packet, babbles):
        payload = packet[16:16 + int.from_bytes(packet[14:16], "little")]
        if kind(packet) == OPEN:
            self.theirs = payload[4:8]
            if payload[12] != 3:
                return plus(OPENED, bytes([payload[0], 0x11, 0, 0]) + self.theirs)
            return plus(OPENED, bytes([payload[0], 0, payload[1], 0]) + self.theirs + self.own + payload[8:])
        start = bytes([payload[0], 0, 0, 0]) + self.theirs
        if kind(packet) == RAKP1:
            self.their_nonce, user = payload[8:24], payload[24:25] + payload[27:]
            nonces = self.their_nonce + self.nonce
            self.key = sign(PASSWORD.encode(), nonces + user)
            proof = sign(PASSWORD.encode(), self.theirs + self.own + nonces + self.guid + user)
            return plus(RAKP2, start + self.nonce + self.guid + proof)
        if kind(packet) == RAKP3:
            return plus(RAKP4, start + sign(self.key, self.their_nonce + self.own + self.guid)[:16])
        return self.command(payload, babbles)

    def command(self, payload, babbles):
        signing, hiding = (sign(self.key, bytes([n]) * 20) for n in (1, 2))
        request = aes(hiding, payload[:16], payload[16:], False)
        data = {0x3b: b"\0" + request[6:7], 0x3c: b"\0", 0x01: b"\0\1\0\0"}.get(request[5], b"\xc1")
        if babbles and request[5] not in (0x3b, 0x3c):
            code = chance.choice([b"", b"\0", b"\0", b"\xff"])
            data = code + chance.randbytes(chance.choice([0, 2, 18, 300]))
        reply = checked(bytes([0x81, request[1] + 4])) + checked(b"\x20" + request[4:6] + data)
        padding = 15 - len(reply) % 16
        iv = os.urandom(16)
        self.sequence += 1
        hidden = aes(hiding, iv, reply + bytes([*range(1, padding + 1), padding]), True)
        packet = plus(0xc0, iv + hidden, self.theirs, self.sequence) + b"\xff\xff\2\7"
        return packet + sign(signing, packet[4:])[:16]


class Proxy:
    def __init__(self, number):
        self.mode_file, self.log = (Path(sys.argv[1], f"{number}.{end}") for end in ("mode", "log"))
        self.front, self.back, self.session = socket.socket(type=socket.SOCK_DGRAM), None, None
        self.front.bind((f"10.77.253.{number}", 623))
        self.client, self.dropped = None, set()
        selector.register(self.front, selectors.EVENT_READ, self.on_request)

    def note(self, text):
        with open(self.log, "a") as log:
            print(text, file=log)

    def reply(self, packet):
        self.front.sendto(packet, self.client)

    def meet(self, client):
        if self.back:
            selector.unregister(self.back)
            self.back.close()
        self.client, self.back, self.session = client, socket.socket(type=socket.SOCK_DGRAM), Suite17()
        selector.register(self.back, selectors.EVENT_READ, self.on_answer)

    def on_request(self):
        packet, client = self.front.recvfrom(2000)
        if client != self.client:
            self.meet(client)
        self.mode = self.mode_file.read_text() if self.mode_file.exists() else "plain"
        if kind(packet) == OPEN:
            self.note(f"suite {SUITES.get(tuple(packet[28:45:8]))}")
        elif kind(packet) == RAKP1:
            self.note("login")
        if self.mode == "noise":
            self.reply(chance.randbytes(chance.randrange(200)))
        elif kind(packet) == "hello":
            self.back.sendto(packet, ("10.77.254.1", 623))
        elif self.mode in ("busy", "no-suite"):
            self.reply(plus(OPENED, bytes([packet[16], 1 if self.mode == "busy" else 4])))
        elif self.mode in ("suite-17", "babbles"):
            self.reply(self.session.answer(packet, self.mode == "babbles"))
        elif self.mode != "hangs":
            self.back.sendto(packet, ("10.77.254.1", 623))

    def on_answer(self):
        try:
            packet = self.back.recv(2000, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        if self.mode == "supermicro" and kind(packet) == RAKP2:
            packet = plus(RAKP2, packet[16:] + b"\0")
        elif self.mode == "no-named-users" and kind(packet) == "hello":
            packet = packet[:17] + checked(packet[17:23] + bytes([packet[23] & ~4]) + packet[24:-1])
        elif self.mode == "drops" and kind(packet) not in self.dropped:
            self.dropped.add(kind(packet))
            return
        elif self.mode == "garbles":
            for _ in range(chance.choice([0, 0, 0, 1, 20])):
                self.reply(garble(packet))
        self.reply(packet)


selector = selectors.DefaultSelector()
proxies = [Proxy(number + 1) for number in range(int(sys.argv[2]))]
print("listening", flush=True)
while True:
    for key, _ in selector.select():
        key.data()
