"""Makes each kind of object through the API. Its hosts only speak the protocol, and run nothing."""

import base64
import functools
import hashlib
import io
import itertools
import pathlib
import subprocess
import tarfile
import uuid
from datetime import UTC, datetime

COMMAND = {"command": ["true"]}
LIMITS = {"memory": 2**30, "cpus": 1.5, "pids_limit": 50, "tmp_size": 2**20, "shm_size": 2**20}
RESULT = {
    "text": "Done.",
    "data": {"colours": ["red"]},
    "question": "Which one?",
    "model": "model-1",
    "input_tokens": 10,
    "output_tokens": 20,
    "cache_read_tokens": 30,
    "cache_write_tokens": 40,
    "cost_usd": 0.25,
    "denied_tools": ["Bash"],
    "incomplete": [
        {"part": "artifacts", "reason": "secret", "message": "a.txt was withheld", "path": "a.txt"}
    ],
    "base_commit": "1" * 40,
    "pushed_commit": "2" * 40,
    "resumable": True,
}
PATCH = b"diff --git a/a b/a\nnew file mode 100644\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+a\n"


def make_archive():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        file, link = tarfile.TarInfo("a.txt"), tarfile.TarInfo("link")
        file.size, link.type, link.linkname = 2, tarfile.SYMTYPE, "a.txt"
        tar.addfile(file, io.BytesIO(b"a\n"))
        tar.addfile(link)
    return archive.getvalue()


ARCHIVE = make_archive()


def identity_of(content):
    return {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


def profile_of(name):
    """It is reserved for its own name, so that it is offered only the tasks meant for it."""
    support = {"limits_memory": True, "limits_cpus": True}
    finding = {"adapter": "sandbox", "isolation": "native", "clause": "network", "status": "held"}
    return {
        "tags": [name],
        "reserved_for": [name],
        "slots": 10_000,
        "adapters": {"sandbox": support, "local": support | {"unavailable": "not enabled"}},
        "ceilings": LIMITS | {"timeout_seconds": 86_400},
        "images": ["debian:*"],
        "networks": {"open": {}, "shut": {"unavailable": "it does not exist"}},
        "gpus": [{"uuid": "GPU-1", "model": "L4"}],
        "volumes": {"data": {"writable": False, "companies": ["default"]}},
        "doctor": [finding | {"network": None, "detail": "no way out", "remedy": None}],
    }


class Host:
    def __init__(self, scene):
        self.scene, self.api = scene, scene.api
        joined = self.api.must(scene.joining("joinAsWorker", self.api("inviteWorker")))
        self.name = joined["name"]
        self.caller = scene.holder_of(joined)
        self.session = uuid.uuid4().hex

    def connect(self):
        self.api.must(self.hello())
        return self

    def request(self, operation, **body):
        return self.api.request(operation, body, self.caller)

    def hello(self):
        profile = profile_of(self.name)
        return self.request(
            "openSession", session=self.session, protocol=3, version="0.1", profile=profile, boot_id="here"
        )

    def sync(self, **parts):
        return self.request("syncWorker", session=self.session, **parts)

    def claim(self):
        task = {"adapter_config": COMMAND, "tags": [self.name], "workspace": self.scene.workspace}
        self.api("submitTask", task | {"artifacts": ["*"], "secrets": [self.scene.shared_secret]})
        return self.sync(room={"slots": 1, "number": 0}, claims=True, wait_seconds=30)

    def confirm(self):
        [offer] = self.api.must(self.claim())["offers"]
        return self.sync(free_runs=[{"company": "default", "run": uuid.uuid4().hex, "offer": offer}])

    def start_run(self):
        """Returns the ids of the task and the run."""
        [start] = self.api.must(self.confirm())["starts"]
        return start["task"], start["run"]

    def send_file(self, run, kind, content):
        parameters = {"company": "default", "run": run, "kind": kind} | identity_of(content)
        return self.api.request("uploadRunFilePart", content, self.caller, **parameters)

    def report(self, run):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        denial = {"name": "denied.test", "reason": "not_allowed", "count": 2, "first_at": now, "last_at": now}
        return self.request(
            "reportRun",
            company="default",
            run=run,
            chunks=[{"offset": 0, "stream": "stdout", "data": base64.b64encode(b"hello\n").decode()}],
            denials=[denial | {"port": None}, denial | {"port": 443}],
            outcome={"state": "succeeded", "exit_code": 0, "result": RESULT},
        )

    def heartbeat(self):
        """It has two reasons to be answered at once: an old allowlist, and a run that must stop."""
        task, run = self.start_run()
        self.api("cancelTask", id=task)
        return self.sync(
            heartbeat={"runs": [run], "stopping": [], "executing": [run]}, policies={"default": 0}
        )


class Scene:
    def __init__(self, api):
        self.api = api
        self._numbers = itertools.count()
        self.host = functools.cache(lambda purpose: Host(self).connect())
        make_request = "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=host"
        self.certificate_request = subprocess.run(
            [*make_request.split(), "-keyout", "host.key"], check=True, capture_output=True, text=True
        ).stdout
        self.partner = self.company()
        self.shared_secret = self.secret()
        self.shared_agent = self.agent()
        self.workspace = {"upload": identity_of(ARCHIVE)["sha256"]}
        api("uploadPart", ARCHIVE, project="ab", **identity_of(ARCHIVE))
        api("addRules", {"rules": ["allowed.test"]})
        self.shared_peer = self.peer()
        self.shared_task = self.ended_task()

    def name(self):
        return f"thing{next(self._numbers)}"

    def company(self):
        return self.api("createCompany", {"id": self.name()})["id"]

    def secret(self):
        return self.api("setSecret", {"name": self.name(), "value": "not-a-real-value"})["name"]

    def agent(self, company="default", **settings):
        settings = {"name": self.name(), "adapter_config": COMMAND} | settings
        return self.api("createAgent", settings, company=company)["name"]

    def rule(self):
        return self.api("addRules", {"rules": [f"{self.name()}.test"]})["items"][0]["rule"]

    def protected_tag(self):
        return self.api("inviteWorker", {"tags": [self.name()]})["tags"][0]

    def queued_task(self, **fields):
        return self.api("submitTask", {"adapter_config": COMMAND, "tags": ["nowhere"]} | fields)["id"]

    def ended_task(self):
        """It has a log, denials, each kind of file and a question."""
        host = self.host("ending")
        task, run = host.start_run()
        self.api.must(host.send_file(run, "patch", PATCH))
        self.api.must(host.send_file(run, "changes", b"a layer"))
        self.api.must(host.send_file(run, "artifacts", ARCHIVE))
        self.api.must(host.report(run))
        return task

    def joining(self, operation, invitation, **more):
        body = {"secret": invitation["secret"], "name": self.name(), "protocol": 3}
        body["certificate_request"] = self.certificate_request
        return self.api.request(operation, body | more, self.api.stranger)

    def holder_of(self, joined):
        path = pathlib.Path(joined["worker"] + ".pem")
        path.write_text(joined["certificate"])
        return self.api.caller(certificate=(str(path), "host.key"))

    def joining_as_peer(self):
        return self.joining("joinAsPeer", self.api("invitePeer", company=self.company()), skills=["paint"])

    def joiner(self):
        return self.holder_of(self.api.must(self.joining_as_peer()))

    def adding_inviter(self, company="default"):
        """The company joins another of the same coordinator."""
        invitation = self.api("invitePeer", company=self.partner)
        body = {key: invitation[key] for key in ("url", "fingerprint")}
        body |= {"name": self.name(), "own_name": self.name(), "invitation": invitation["secret"]}
        return self.api.request("addPeer", body, company=company)

    def peer(self, company="default"):
        """Returns the parameters of its path."""
        return {"company": company, "name": self.api.must(self.adding_inviter(company))["name"]}

    def signing_in(self):
        code = self.api("createConsoleLink")["code"]
        return self.api.request("signIn", {"code": code}, self.api.caller({"Origin": self.api.url}))

    def browser(self):
        response = self.api.send(self.signing_in())
        cookie = response.headers["Set-Cookie"].partition(";")[0]
        headers = {"Cookie": cookie, "X-Trimus-Session-Key": response.json()["key"], "Origin": self.api.url}
        return self.api.caller(headers)
