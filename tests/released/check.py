"""Opens a recording with a later build: check.py BUILD RECORDING sqlite|postgres|backup, as root."""

import hashlib
import io
import json
import lzma
import random
import sys
import tarfile
import tempfile
from pathlib import Path

import tables
import views
from world import World, eventually, output_of, postgres_program

TASKS = "/v1/companies/default/tasks"
# A restore closes invitations and sessions, and adds a record to the audit.
CLOSED_BY_RESTORE = ["invitations", "console_links", "console_sessions"]


def expect(what, actual, expected):
    assert actual == expected, f"{what}: expected {expected!r}, got {actual!r}"


def expect_none(faults):
    faults = list(faults)
    assert not faults, "\n".join(faults)


class Check:
    def __init__(self, world, recording, facts):
        self.world, self.recording, self.facts = world, recording, facts
        self.tasks = facts["tasks"]
        self.store = world.root / "hub/trimus.db"
        self.large_upload = None
        world.tokens = facts["tokens"]

    def unpack(self, name):
        with lzma.open(self.recording / f"{name}.tar.xz") as archive:
            output_of(["tar", "-xp", "--numeric-owner", "-C", self.world.root], input=archive.read())

    def open_sqlite(self):
        self.unpack("sqlite")
        released = tables.of_sqlite(self.store)
        self.add_large_upload(lambda sql: tables.ask_sqlite(self.store, sql), "x'{}'")
        self.world.serve()
        expect_none(tables.lost_rows(released, tables.of_sqlite(self.store)))
        self.same_views(self.facts["views"]["sqlite"])
        self.open_doors_stay_open()

    def open_postgres(self):
        self.unpack("postgres")
        url = self.world.empty_database()
        dump = self.world.root / "postgres.dump"
        output_of([postgres_program("pg_restore"), "--single-transaction", "--no-owner", "-d", url, dump])
        released = tables.of_postgres(url)
        self.add_large_upload(lambda sql: tables.ask_postgres(url, sql), "decode('{}', 'hex')")
        self.restore_reads_old_store("elsewhere", "hub/encryption.key", DATABASE_URL=url)
        self.world.serve(DATABASE_URL=url)
        expect_none(tables.lost_rows(released, tables.of_postgres(url)))
        self.same_views(self.facts["views"]["postgres"])
        self.open_doors_stay_open()

    def open_backup(self):
        self.unpack("sqlite")
        released = tables.of_sqlite(self.store)
        self.store.parent.rename(self.world.root / "lost")
        self.restore_reads_old_store("lost", "lost/encryption.key")
        flags = ["--dir", "hub", "--key-file", "lost/encryption.key", "--resume-unfinished"]
        self.world.run("trimus-coordinator", "restore", *flags, self.recording / "sqlite.backup")
        (self.world.root / "lost/client.toml").rename(self.world.root / "hub/client.toml")
        self.world.serve()
        for table in CLOSED_BY_RESTORE:
            del released[table]
        expect_none(tables.lost_rows(released, tables.of_sqlite(self.store)))

        shown = self.facts["views"]["sqlite"]
        shown["operator"]["/v1/invitations"]["items"] = []
        shown["operator"]["/v1/audit?limit=1000"]["items"].insert(0, {"action": "instance.restore"})
        self.same_views(shown)

    def add_large_upload(self, ask, bytes_in_sql):
        """The recording has only small files. This stores one as the release did, in rows of 256 KiB."""
        content = random.Random(0).randbytes(5 << 20)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            entry = tarfile.TarInfo("large")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
        data, file = archive.getvalue(), "b" * 32
        digest, now = hashlib.sha256(data).hexdigest(), int(self.world.now() * 1000)
        ask(
            f"INSERT INTO files VALUES ('{file}', 'default', 'upload', NULL, '{digest}', {len(data)}, "
            f"{len(data)}, 'complete', 0, {now})"
        )
        for start in range(0, len(data), 256 << 10):
            chunk = data[start : start + (256 << 10)]
            value = bytes_in_sql.format(chunk.hex())
            ask(f"INSERT INTO file_chunks VALUES ('{file}', {start + len(chunk)}, 'default', {value})")
        self.large_upload = (
            digest,
            content,
            lambda: ask(f"SELECT 1 FROM file_chunks WHERE file_id = '{file}'"),
        )

    def large_upload_leaves_the_rows(self):
        if not self.large_upload:
            return
        digest, content, rows = self.large_upload
        eventually(lambda: not rows(), "the large upload to move")
        task = {"adapter_config": {"command": ["sha256sum", "large"]}, "workspace": {"upload": digest}}
        output = self.output(self.world.call("POST", TASKS, task, token="member")["id"])
        expect("the large upload", output.decode(), hashlib.sha256(content).hexdigest() + "  large\n")

    def restore_reads_old_store(self, directory, key, **variables):
        """It has the release's schema, and shows that nothing has happened since the backup."""
        words = ["restore", "--replace", "--json", "--dir", directory, "--key-file", key]
        output = self.world.run("trimus-coordinator", *words, self.recording / "sqlite.backup", **variables)
        report = json.loads(output)
        expect("stores read", (len(report["stores_read"]), report["stores_unreadable"]), (1, []))
        expect("changes", (report["revocations"], report["held_back_tasks"]), ([], 0))

    def same_views(self, released):
        expect_none(
            fault
            for token, paths in released.items()
            for path, view in paths.items()
            for fault in views.differences(view, views.view(self.world, token, path), f"{token}: {path} ")
        )

    def open_doors_stay_open(self):
        """A browser's session, a sign-in link and an invitation."""
        world, browser = self.world, self.facts["browser"]
        expect(
            "a session",
            world.call("GET", "/v1/whoami", token=None, headers=browser)["token"]["name"],
            "viewer",
        )
        link = {"code": self.facts["console_code"]}
        world.call("POST", "/v1/console/sessions", link, token=None, headers={"Origin": browser["Origin"]})
        line = self.facts["invitation"].encode()
        world.run("trimus-worker", "join", "-", stdin=line, TRIMUS_HOME=str(world.root / "newcomer"))

    def tokens_keep_their_rights(self):
        for token, path, status in [
            ("operator", "/v1/companies/research/tasks", 200),
            ("admin", "/v1/audit", 200),
            ("admin", "/v1/companies/research/tasks", 404),
            ("researcher", "/v1/companies/research/secrets", 200),
            ("member", "/v1/audit", 403),
            ("member", f"{TASKS}/{self.tasks['built']}/patch", 200),
            ("limited", f"{TASKS}/{self.tasks['held']}/log", 200),
            ("viewer", TASKS, 200),
            ("caller", TASKS, 403),
            ("monitor", "/metrics", 200),
            ("revoked", "/v1/whoami", 401),
        ]:
            expect(f"{token} at {path}", self.world.request("GET", path, token=token).status, status)

    def repeats_find_their_tasks(self):
        for task, request in self.facts["repeatable"].items():
            expect("a repeated task", self.world.call("POST", TASKS, request, token="member")["id"], task)
        for name, message in self.facts["messages"].items():
            task = self.world.call("POST", "/a2a/message:send", message, token="caller")["task"]
            expect("a repeated message", task["id"], self.tasks["a2a_" + name])

    def output(self, task):
        self.world.await_end(task)
        return self.world.trimus("logs", task)

    def reply(self, task, prompt):
        reply = self.world.call("POST", f"{TASKS}/{task}/reply", {"prompt": prompt}, token="member")
        return self.world.await_end(reply["id"])

    def journal_is_delivered(self):
        task = self.tasks["undelivered"]
        expect("its output", self.output(task), b"before\nafter \xff\n")
        view = self.world.await_end(task)
        expect("its attempts", view["attempts"], 1)
        expect("its result", view["result"]["text"].strip(), "Finished.")
        assert any(denial["name"] == "late.example" for denial in view["denials"]), view
        assert self.world.trimus("patch", task).endswith(b" first\n+late\n")
        try:
            advice = str(self.world.trimus("apply", task))
        except AssertionError as refusal:
            advice = str(refusal)
        assert f"run: trimus patch {task[:8]} | git apply" in advice, advice
        artifacts = self.world.request("GET", f"{TASKS}/{task}/artifacts").data
        with tarfile.open(fileobj=io.BytesIO(artifacts)) as tar:
            expect("its artifact", tar.extractfile("notes.txt").read(), b"first\nlate\n")

    def queued_tasks_get_their_secrets(self):
        for secret in ("HELD_TOKEN", "SHARED_TOKEN", "ADMIN_TOKEN"):
            digest = hashlib.sha256(self.facts["secrets"][secret].encode()).hexdigest()
            expect(secret, self.output(self.tasks[secret]).decode(), digest + "  -\n")

    def uploads_reach_runs(self):
        expect("a queued task's upload", self.output(self.tasks["reader"]), b"named\n")
        retry = self.world.call("POST", f"{TASKS}/{self.tasks['reader']}/retry", {}, token="member")
        expect("its retry's upload", self.output(retry["id"]), b"named\n")
        task = {"adapter_config": {"command": ["cat", "notes.txt"]}}
        task["workspace"] = {"upload": self.facts["unnamed_upload"]}
        made = self.world.call("POST", TASKS, task, token="member")
        expect("an upload that no task had named", self.output(made["id"]), b"not yet named\n")

    def conversations_go_on(self):
        reply = self.reply(self.tasks["asked"], "blue")
        expect("the answer", reply["result"]["text"].strip(), "blue oak door, brushed")
        patch = self.world.trimus("patch", reply["id"])
        assert b"+door painted\n" in patch and b"+dry\n" in patch and b"notes.txt" not in patch, patch

        answer = {"messageId": "m-3", "role": "ROLE_USER", "parts": [{"text": "red"}]}
        answer["taskId"] = self.tasks["a2a_asked"]
        task = self.world.call("POST", "/a2a/message:send", {"message": answer}, token="caller")["task"]
        results = [a["parts"][0]["text"].strip() for a in task["artifacts"] if a["artifactId"] == "result"]
        expect("the caller's answer", results, ["red oak fence, brushed"])

    def agents_remember(self):
        for cli, secret in (("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")):
            self.reply(self.tasks[cli], "What was the password?")
            assert any(
                f"{cli}-sesame" in request["body"]
                and self.facts["secrets"][secret] in str(request["headers"])
                for request in self.world.model_requests()
            ), f"{cli} did not send its earlier turn with the stored key"

    def endpoint_and_peers_are_reached(self):
        calls = self.world.serve_endpoint()
        task = self.world.submit("--agent", "shout", "--prompt", "again", token="member")
        expect("the lambda's answer", self.output(task), b"AGAIN\n")
        expect("its call", calls, [("/run?v=1", self.facts["secrets"]["SERVICE_AUTH"])])
        task = self.world.submit("--peer", "lab", "--agent", "shout", "--prompt", "far", token="member")
        expect("the peer's answer", self.output(task), b"FAR\n")
        guest = "/v1/companies/research/peers/guest"
        eventually(lambda: self.world.call("GET", guest)["state"] == "online", "the peer that had joined")

    def run(self, kind):
        getattr(self, "open_" + kind)()
        self.tokens_keep_their_rights()
        self.repeats_find_their_tasks()
        self.unpack("peer")
        self.world.serve("lab")
        self.unpack("worker")
        self.world.work()
        self.journal_is_delivered()
        self.queued_tasks_get_their_secrets()
        self.uploads_reach_runs()
        self.large_upload_leaves_the_rows()
        self.conversations_go_on()
        self.agents_remember()
        self.endpoint_and_peers_are_reached()


def main():
    build, recording = (Path(argument).resolve() for argument in sys.argv[1:3])
    facts = json.loads(lzma.decompress((recording / "facts.json.xz").read_bytes()))
    with tempfile.TemporaryDirectory() as root, World(build, root, facts["recorded_at"] + 5) as world:
        Check(world, recording, facts).run(sys.argv[3])
    print("it opens whole")


if __name__ == "__main__":
    main()
