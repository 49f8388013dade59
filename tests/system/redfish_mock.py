"""A Redfish BMC that keeps state, with vendors' quirks as switches. It listens inside a local lab."""
import base64
import contextlib
import hashlib
import http.server
import json
import secrets
import socket
import ssl
import subprocess
import sys
import threading
import urllib.parse

USER, PASSWORD = "admin", "Sixteen-letters1"
ROOT = "/redfish/v1/"
TARGET, ENABLED, MODE = (f"BootSourceOverride{word}" for word in ("Target", "Enabled", "Mode"))
SESSIONS_MAX = 8

# Runs in the lab, and hands a listening socket back over its standard input.
LISTEN = """import socket, sys
listener = socket.create_server((sys.argv[1], 443))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])"""


class Refusal(Exception):
    def __init__(self, status, message_id="Base.1.8.GeneralError", *arguments, headers=None):
        info = {"MessageId": message_id, "MessageArgs": arguments,
                "Message": " ".join(["Refused.", *arguments])}
        self.reply = status, {"error": {"code": "Base.1.8.GeneralError", "message": "See ExtendedInfo.",
                                        "@Message.ExtendedInfo": [info]}}, headers or {}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        with self.server.lock:
            reply = self.server.answer(self.command, self.path, self.headers, body)
        self.close_connection = isinstance(reply, bytes) or self.server.has("no-keep-alive")
        if not isinstance(reply, bytes):
            status, content, headers = reply
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            data = b"" if status == 204 else data
            lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(data)}",
                     *(f"{name}: {value}" for name, value in headers.items())]
            reply = "\r\n".join([*lines, "", ""]).encode() + data
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = do_DELETE = serve


class Redfish:
    """`tamper`, if set, gets each request's method and resource name and its reply, and returns another."""

    def __init__(self, lab, number, *quirks, on=False):
        self.lab, self.address, self.name = lab, f"10.77.253.{number}", f"r{number}"
        self.quirks, self.tamper, self.lock = set(quirks), None, threading.Lock()
        # No path but the root's can be guessed.
        self.base = f"{ROOT}{secrets.token_hex(3)}/"
        self.password, self.power, self.light, self.restarts = PASSWORD, "On" if on else "Off", False, 0
        self.boot = {TARGET: "None", ENABLED: "Disabled", MODE: "UEFI"}
        self.sessions, self.sessions_made, self.failed_logins = {}, 0, 0
        self.tasks, self.refusals, self.changing = {}, [], []
        self.requests, self.resets, self.boots = [], [], []
        self.temperature, self.events, self.version = 41, [], 1
        self.new_certificate()

    def has(self, quirk):
        return quirk in self.quirks

    def new_certificate(self):
        pem = self.lab.dir / f"{self.name}.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-nodes", "-subj", "/CN=bmc", "-keyout", pem, "-out", f"{pem}.crt"], check=True,
                       capture_output=True)
        with open(f"{pem}.crt") as file:
            self.pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(file.read())).hexdigest()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(f"{pem}.crt", pem)
        self.tls = tls

    @contextlib.contextmanager
    def running(self):
        self.lab.run("ip", "address", "replace", f"{self.address}/32", "dev", "lo")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run(self.lab.argv([sys.executable, "-c", LISTEN, self.address]), stdin=theirs,
                           check=True)
            listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        threading.Thread(target=self.accept, args=[listener], daemon=True).start()
        with listener:
            try:
                yield self
            finally:
                listener.shutdown(socket.SHUT_RDWR)

    def accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.converse, args=listener.accept(), daemon=True).start()

    def converse(self, connection, peer):
        with contextlib.suppress(OSError), connection:
            with self.tls.wrap_socket(connection, server_side=True) as secured:
                Handler(secured, peer, self)

    def log(self, text, severity="OK", created="2026-03-01T12:00:00+01:00"):
        self.events.append({"Id": str(len(self.events) + 1), "Created": created, "Message": text,
                            "Severity": severity, "EntryType": "SEL", "SensorType": "Memory"})

    def link(self, name):
        return {"@odata.id": self.base + name}

    def answer(self, method, url, headers, body):
        path, _, query = url.partition("?")
        name = "root" if path == ROOT else path.removeprefix(self.base)
        self.requests.append((method, name, dict(headers), body))
        try:
            reply = self.route(method, name, dict(urllib.parse.parse_qsl(query)), headers, body)
        except Refusal as refusal:
            reply = refusal.reply
        return self.tamper(method, name, reply) if self.tamper else reply

    def route(self, method, name, query, headers, body):
        if self.has("refuses-identity") and headers["Accept-Encoding"] == "identity":
            raise Refusal(406)
        if (method, name) == ("POST", "sessions"):
            return self.log_in(body)
        if name != "root" or self.has("root-needs-login"):
            self.authenticate(headers)
            if self.has("must-change-password") and name != "accounts/2" and method != "DELETE":
                raise Refusal(403, "Base.1.8.PasswordChangeRequired", self.base + "accounts/2")
        if self.refusals and self.refusals[0][0] == method:
            raise Refusal(*self.refusals.pop(0)[1:])
        if method == "DELETE":
            assert self.sessions.pop(headers["X-Auth-Token"]) == name
            return 204, None, {}
        if name in self.tasks:
            return self.poll_task(name)
        weak = self.has("weak-etag") or (self.has("compresses") and headers["Accept-Encoding"] != "identity")
        tag = f'{"W/" if weak else ""}"{self.version}"'
        if method == "GET":
            resource = self.read(name, query)
            if self.has("etag-in-body"):
                return 200, {**resource, "@odata.etag": tag}, {}
            return 200, resource, {} if self.has("no-etag") else {"ETag": tag}
        if method == "PATCH":
            self.check_tag(headers["If-Match"])
        if self.has("tasks"):
            task = f"tasks/{len(self.tasks)}"
            self.tasks[task] = [2, name, body]
            return 202, {"TaskState": "New"}, {"Location": f"https://bmc.invalid{self.base}{task}"}
        self.change(name, body)
        return b"" if name == "manager/reset" and self.has("restart-hangs-up") else (204, None, {})

    def check_password(self, user, password, headers=None):
        if (user, password) != (USER, self.password):
            self.failed_logins += 1
            raise Refusal(401, "Base.1.8.NoValidSession", headers=headers)

    def authenticate(self, headers):
        if headers["X-Auth-Token"] in self.sessions:
            return
        offer = {} if self.has("sessions-only") else {"WWW-Authenticate": 'Basic realm="bmc"'}
        if not offer or not headers["Authorization"]:
            raise Refusal(401, "Base.1.8.NoValidSession", headers=offer)
        login = base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode()
        self.check_password(*login.split(":", 1), offer)

    def log_in(self, body):
        self.check_password(body["UserName"], body["Password"])
        if len(self.sessions) >= SESSIONS_MAX:
            raise Refusal(503, "Base.1.8.SessionLimitExceeded")
        self.sessions_made += 1
        token, name = secrets.token_hex(8), f"sessions/{self.sessions_made}"
        self.sessions[token] = name
        return 201, {}, {"X-Auth-Token": token, "Location": f"https://bmc.invalid{self.base}{name}"}

    def check_tag(self, given):
        if given == "*" and self.has("no-etag"):
            return
        if given is None and self.quirks & {"wants-etag", "etag-in-body", "weak-etag", "compresses"}:
            raise Refusal(428, "Base.1.8.PreconditionRequired")
        if given is not None and (given != f'"{self.version}"' or self.has("refuses-etags")):
            raise Refusal(412, "Base.1.8.PreconditionFailed")

    def poll_task(self, name):
        task = self.tasks[name]
        task[0] -= 1
        if task[0] > 0:
            return 202, {"TaskState": "Running"}, {}
        if self.has("tasks-fail"):
            return 200, {"TaskState": "Exception", "Messages": [{"MessageId": "Oem.1.0.NoPowerBudget"}]}, {}
        self.change(*task[1:])
        return 200, {"TaskState": "Completed"}, {}

    def change(self, name, body):
        self.version += 1
        if self.has("deaf"):
            return
        if name == "system/reset":
            self.reset(body["ResetType"])
        elif name == "manager/reset":
            self.restarts += 1
            self.sessions.clear()
        elif name == "sel/clear":
            self.events.clear()
        elif name == "accounts/2":
            if self.has("refuses-passwords"):
                raise Refusal(400, "Base.1.8.PropertyValueFormatError", body["Password"], "Password")
            self.password = body["Password"]
            self.quirks.discard("must-change-password")
        elif "Boot" in body:
            self.set_boot(name, body["Boot"])
        elif name != ("chassis" if self.has("light-on-chassis") else "system") or body.keys() - self.lights():
            raise Refusal(400, "Base.1.8.PropertyUnknown")
        elif body.get("IndicatorLED") == "Blinking" and self.has("light-cannot-blink"):
            raise Refusal(400, "Base.1.8.PropertyValueNotInList")
        else:
            self.light = bool({True, "Lit", "Blinking"} & set(body.values()))

    def reset_types(self):
        if self.has("odd-reset-types"):
            return ["ForceOn", "ForceOff", "PushPowerButton", "PowerCycle"]
        return ["On", "ForceOff", "GracefulShutdown", "ForceRestart", "PushPowerButton"]

    def reset(self, kind):
        if kind not in self.reset_types():
            raise Refusal(400, "Base.1.8.ActionParameterValueNotInList", kind)
        on = kind.endswith("On") or (kind == "PushPowerButton" and self.power == "Off")
        restarts = kind in ("ForceRestart", "PowerCycle")
        if on == (self.power == "On") and not restarts:
            raise Refusal(409, "Base.1.8.NoOperation")
        self.resets.append(kind)
        self.power = "On" if on or restarts else "Off"
        self.changing = [f"Powering{self.power}"] * 2 if self.has("slow-power") else []
        if self.power == "On":
            self.boots.append(self.boot[TARGET] if self.boot[ENABLED] != "Disabled" else "None")
            self.boot[ENABLED] = "Disabled"

    def set_boot(self, name, boot):
        if (name == "system/settings") != self.has("boot-in-settings"):
            raise Refusal(400, "Base.1.8.PropertyNotWritable")
        if self.has("boot-all-three") and boot.keys() != self.boot.keys():
            raise Refusal(400, "Base.1.8.PropertyMissing")
        if boot.get(ENABLED) == "Continuous" or (MODE in boot and self.has("boot-without-mode")):
            raise Refusal(400, "Base.1.8.PropertyValueNotInList")
        if self.has("boot-changes-only") and boot.get(ENABLED) == self.boot[ENABLED]:
            raise Refusal(400, "Base.1.8.PropertyValueConflict")
        self.boot.update(boot)
        if TARGET in boot and self.has("boot-enabled-each-time"):
            self.boot[ENABLED] = boot.get(ENABLED, "Disabled")
        if TARGET in boot and self.has("boot-resets-mode"):
            self.boot[MODE] = "Legacy"

    def lights(self):
        if self.has("old-light"):
            return {"IndicatorLED": "Lit" if self.light else "Off"}
        return {"LocationIndicatorActive": self.light}

    def system(self):
        reset = {"target": self.base + "system/reset"}
        if self.has("action-info"):
            reset["@Redfish.ActionInfo"] = self.base + "system/info"
        elif not self.has("unlisted-reset-types"):
            reset["ResetType@Redfish.AllowableValues"] = self.reset_types()
        boot = {key: value for key, value in self.boot.items()
                if key != MODE or not self.has("boot-without-mode")}
        return {"PowerState": self.changing.pop() if self.changing else self.power,
                "Manufacturer": "ASRockRack" if self.has("asrock") else "Mock",
                "Boot": {**boot, f"{TARGET}@Redfish.AllowableValues": ["None", "Pxe", "Hdd", "BiosSetup"]},
                "Actions": {"#ComputerSystem.Reset": reset}, "LogServices": self.link("system/logs"),
                "@Redfish.Settings": {"SettingsObject": self.link("system/settings")},
                "Links": {"Chassis": [self.link("chassis")], "ManagedBy": [self.link("manager")]},
                **({} if self.has("light-on-chassis") else self.lights())}

    def sensors(self):
        ok = {"Status": {"State": "Enabled", "Health": "OK"}}
        cpu = {"Name": "CPU Temp", "Status": {"Health": "OK" if self.temperature <= 90 else "Critical"}}
        absent = {"Name": "CPU2 Temp", "Status": {"State": "Absent"}}
        if not self.has("new-sensors"):
            return {"Thermal": {"Temperatures": [{**cpu, "ReadingCelsius": self.temperature,
                                                  "UpperThresholdCritical": 90}, absent],
                                "Fans": [{"FanName": "Fan 1", "Reading": 4200, "ReadingUnits": "RPM", **ok}]},
                    "Power": {"Voltages": [{"Name": "12V", "ReadingVolts": 12.1, **ok}],
                              "PowerControl": [{"Name": "Draw", "PowerConsumedWatts": 310}]}}
        each = [{**cpu, "Reading": self.temperature, "ReadingUnits": "Cel",
                 "Thresholds": {"UpperCritical": {"Reading": 90}}}, absent,
                {"Name": "Fan 1", "Reading": 4200, "ReadingType": "Rotational", **ok},
                {"Name": "12V", "Reading": 12.1, "ReadingUnits": "V", **ok},
                {"Name": "Draw", "Reading": 310, "ReadingUnits": "W"}]
        members = {f"Sensors/{i}": sensor for i, sensor in enumerate(each)}
        return {**members, "Sensors": list(members)}

    def resources(self):
        """By name. A list is a collection."""
        link, sensors = self.link, self.sensors()
        entries = {f"sel/entries/{event['Id']}": event for event in self.events}
        return {
            "root": {"RedfishVersion": "1.11.0", "Systems": link("systems"), "Managers": link("managers"),
                     "AccountService": link("account-service"), "Links": {"Sessions": link("sessions")},
                     "ProtocolFeaturesSupported": {"ExpandQuery": {"NoLinks": self.has("expands")}}},
            "systems": ["baseboard"] * self.has("gpu-baseboard") + ["system"] + ["twin"] * self.has("twins"),
            "baseboard": {"PowerState": "On"}, "twin": {"Boot": self.boot}, "system": self.system,
            "system/settings": {"Boot": self.boot},
            "system/info": {"Parameters": [{"Name": "ResetType", "AllowableValues": self.reset_types()}]},
            "chassis": {**{name: link(name) for name in sensors if "/" not in name},
                        **(self.lights() if self.has("light-on-chassis") else {})},
            "managers": ["manager"],
            "manager": {"Actions": {"#Manager.Reset": {"target": self.base + "manager/reset"}},
                        "LogServices": link("manager/logs")},
            "system/logs": ["PostCodes"], "manager/logs": ["Journal", "sel"],
            "PostCodes": {"Entries": link("managers")}, "Journal": {"Entries": link("managers")},
            "sel": {"Entries": link("sel/entries"), "MaxNumberOfRecords": 600,
                    "OverWritePolicy": "NeverOverWrites",
                    "Actions": {"#LogService.ClearLog": {"target": self.base + "sel/clear"}}},
            "sel/entries": list(entries)[::-1 if self.has("newest-first") else 1],
            "account-service": {"Accounts": link("accounts")}, "accounts": ["accounts/1", "accounts/2"],
            "accounts/1": {"UserName": "other"}, "accounts/2": {"UserName": USER}, **sensors, **entries}

    def read(self, name, query):
        resources = self.resources()
        if name not in resources:
            raise Refusal(404, "Base.1.8.ResourceNotFound")

        def whole(key):
            found = resources[key]
            return {"Id": key, **self.link(key), **(found() if callable(found) else found)}

        if not isinstance(resources[name], list):
            return whole(name)
        expanded = "$expand" in query or (name == "sel/entries" and not self.has("entries-as-links"))
        skip, count = int(query.get("$skip", 0)), len(resources[name])
        page = {"Members": [(whole if expanded else self.link)(key) for key in resources[name][skip:][:50]],
                "Members@odata.count": count}
        if skip + 50 < count:
            page["Members@odata.nextLink"] = f"{self.base}{name}?$skip={skip + 50}"
        return page
