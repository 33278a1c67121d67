"""Records what users store with a release: record.py BUILD, as root, with that release's build directory.

It writes a folder beside itself, named for the version. Every key and token in it is made for the recording.
"""

import hashlib
import io
import json
import lzma
import os
import re
import shutil
import sys
import tarfile
import time
import tomllib
from pathlib import Path

import tables
import views
from world import (
    AGENT_CLIS,
    CHECKOUT,
    CLONE_NEWNS,
    ENDPOINT,
    PORTS,
    World,
    eventually,
    output_of,
    postgres_program,
    unshare,
)

# A file system of the recording's own is mounted here, so that no path of the machine gets into it.
ROOT = Path("/srv")
# The recording is older than any certificate or retention from the start, so check.py can never come to
# depend on the day on which it runs.
AGE = 1000 * 24 * 3600

SECRETS = {
    "HELD_TOKEN": "held by an agent: \"é\" & 'quotes'\nand a second line",
    "SHARED_TOKEN": "for any task of the company",
    "ADMIN_TOKEN": "for admins alone",
    "SERVICE_AUTH": "Bearer for-the-lambda-service",
    "ANTHROPIC_API_KEY": "dummy-key-for-claude",
    "OPENAI_API_KEY": "dummy-key-for-codex",
}
# Its second turn shows and changes what its first left, private files too.
PAINTER = """set -e
if [ "$TRIMUS_TURN" = 1 ]; then
  umask 077; mkdir coats; cat >coats/subject; ln -s coats/subject link; echo oak >"$HOME/wood"
  printf '#!/bin/sh\\necho brushed\\n' >brush; chmod 700 brush
  echo "Which colour?" >"$TRIMUS_OUTBOX/question"
else
  echo "$(cat) $(cat "$HOME/wood") $(cat link), $(./brush)" >"$TRIMUS_OUTBOX/text"
  echo ' painted' >>coats/subject; echo dry >coats/state; rm "$HOME/wood"
fi"""
# Its patch is stored in more than one chunk.
BUILDER = r"""printf 'out \0\377\n'; echo err >&2; seq 1000; getent hosts denied.example
echo more >>notes.txt; printf '\0\1\2' >binary; mkdir dist
yes "a line of a large file" | head -n 12000 >dist/lines
echo Built. >"$TRIMUS_OUTBOX/text"; echo '{"files": 2}' >"$TRIMUS_OUTBOX/data.json"
"""
UNDELIVERED = r"""echo before; until rm go 2>/dev/null; do sleep 0.1; done
printf 'after \377\n'; echo warned >&2; getent hosts late.example
echo late >>notes.txt; echo Finished. >"$TRIMUS_OUTBOX/text"
"""
TASKS = "/v1/companies/default/tasks"


def digest_of(secret):
    return ["--", "sh", "-c", f'printf %s "${secret}" | sha256sum']


def create_agents(world):
    for name, value in SECRETS.items():
        flags = ["--any-task"] if name == "SHARED_TOKEN" else []
        world.trimus("secret", "set", name, *flags, stdin=value.encode())
    world.trimus("secret", "set", "SHARED_TOKEN", "--company", "research", stdin=b"another company's")
    service = [
        "--adapter",
        "lambda",
        "--set",
        "adapter_config.endpoint_url=http://{}:{}/run?v=1".format(*ENDPOINT),
    ]
    for name, flags in {
        "holder": ["--secret", "HELD_TOKEN", "--env", "MODE=quiet", *digest_of("HELD_TOKEN")],
        "painter": ["--tag", "region=eu", "--", "sh", "-c", PAINTER],
        "counter": ["--set", "accepts_workspaces=true", "--", "wc", "-c", "attached.txt"],
        "shout": [*service, "--set", "adapter_config.auth_header=SERVICE_AUTH"],
        "claude": ["--adapter", "claude_sandbox", "--secret", "ANTHROPIC_API_KEY"],
        "codex": ["--adapter", "codex_sandbox", "--secret", "OPENAI_API_KEY"],
    }.items():
        world.trimus("agent", "create", name, *flags)
    world.trimus("agent", "publish", "painter", "--description", "Paints things", "--public")
    world.trimus("agent", "publish", "counter")
    world.trimus("agent", "create", "shout", *service, at="lab")
    world.trimus("agent", "publish", "shout", at="lab")


def create_accounts(world):
    world.trimus("company", "create", "research")
    world.trimus("company", "update", "research", "--weight", "3", "--max-running", "2")
    create_agents(world)
    tokens = {role: ["--role", role] for role in ("admin", "member", "viewer", "caller", "monitor")}
    tokens["limited"] = ["--agent", "holder", "--expires", "90d"]
    tokens["researcher"] = ["--role", "admin", "--company", "research"]
    tokens["revoked"] = ["--role", "admin"]
    for name, flags in tokens.items():
        made = json.loads(world.trimus("token", "create", "--name", name, "--json", *flags))
        world.tokens[name] = made["secret"]
    world.trimus("token", "revoke", made["id"])
    world.trimus("egress", "allow", "allowed.example", "*.wide.example", "db.example:5432", token="admin")
    world.trimus("egress", "allow", "inside.example", "--private", token="researcher")


def sign_in(world):
    """Returns a browser's headers, and the code of a link that nobody has used."""
    used, unused = (world.call("POST", "/v1/console/links", {}, token="viewer")["code"] for _ in range(2))
    origin = {"Origin": f"https://127.0.0.1:{PORTS['hub']}"}
    reply = world.request("POST", "/v1/console/sessions", {"code": used}, token=None, headers=origin)
    cookie = reply.headers["Set-Cookie"].partition(";")[0]
    return {**origin, "Cookie": cookie, "X-Trimus-Session-Key": json.loads(reply.data)["key"]}, unused


def enrol_hosts(world):
    """Returns an invitation that is still open."""
    for name, home in (("retired", "retired"), ("builder", "worker")):
        flags = ["--name", name, "--company", "default", "--company", "research", "--tag", "tier=gold"]
        line = world.trimus("worker", "invite", *flags)
        world.run("trimus-worker", "join", "-", stdin=line, TRIMUS_HOME=str(ROOT / home))
    world.trimus("worker", "drain", "retired")
    world.trimus("worker", "revoke", "retired")
    world.trimus("worker", "withdraw", json.loads(world.trimus("worker", "invite", "--json"))["id"])

    line = world.trimus("peer", "invite", "--name", "hub", at="lab")
    world.trimus("peer", "add", "lab", "-", "--tag", "far", stdin=line)
    line = world.trimus("peer", "invite", "--name", "guest", "--company", "research")
    world.trimus("peer", "add", "research", "-", stdin=line, at="lab")
    return world.trimus("worker", "invite", "--uses", "5", "--name", "newcomer").decode()


def upload(world, text, whole=True):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        entry = tarfile.TarInfo("notes.txt")
        entry.size = len(text)
        tar.addfile(entry, io.BytesIO(text))
    data = archive.getvalue()
    digest = hashlib.sha256(data).hexdigest()
    path = f"/v1/companies/default/uploads/{digest}?size={len(data)}"
    world.call("POST", path, data if whole else data[:1000], token="member")
    return digest


def message(name, skill, parts):
    return {"message": {"messageId": name, "role": "ROLE_USER", "parts": parts, "metadata": {"skill": skill}}}


def run_tasks(world, facts):
    """One of each kind, to each end."""
    tasks = facts["tasks"]

    def run(name, *words, state="succeeded", token="member"):
        tasks[name] = world.submit(*words, token=token)
        world.await_end(tasks[name], state, "research" if token == "researcher" else "default")

    run("built", "--workspace", "project", "--artifact", "dist/*", "--", "sh", "-c", BUILDER)
    run("failed", "--max-attempts", "2", "--env", "WHY=hidden", "--", "sh", "-c", "exit 3", state="failed")
    run("timed_out", "--timeout", "1s", "--", "sleep", "60", state="timed_out")
    run("redacted", "--secret", "SHARED_TOKEN", "--", "printenv", "SHARED_TOKEN", token="researcher")
    run("held", "--agent", "holder", token="limited")
    run("lambda", "--agent", "shout", "--prompt", "called")
    run("delegated", "--peer", "lab", "--agent", "shout", "--prompt", "sent on")
    run("asked", "--workspace", "project", "--prompt", "door", "--", "sh", "-c", PAINTER)
    for cli in ("claude", "codex"):
        run(cli, "--agent", cli, "--workspace", "project", "--prompt", f"The password is {cli}-sesame.")
    tasks["cancelled"] = world.submit("--tag", "absent", "--", "true", token="member")
    world.trimus("cancel", tasks["cancelled"], token="admin")
    tasks["retried"] = world.trimus("retry", tasks["held"], token="member").decode().strip()
    world.await_end(tasks["retried"])

    facts["repeatable"] = {}
    for key, task in {
        "command": {"adapter_config": {"command": ["true"]}, "priority": 5, "issue": {"title": "Hello"}},
        "agent": {"agent": "holder", "prompt": "once"},
    }.items():
        task["idempotency_key"] = key
        made = world.call("POST", TASKS, task, token="member")["id"]
        facts["repeatable"][world.await_end(made)["id"]] = task
    facts["messages"] = {
        "asked": message("m-1", "painter", [{"text": "fence"}]),
        "counted": message("m-2", "counter", [{"raw": "c2V2ZW4hCg==", "filename": "attached.txt"}]),
    }
    for name, sent in facts["messages"].items():
        tasks["a2a_" + name] = world.call("POST", "/a2a/message:send", sent, token="caller")["task"]["id"]


def leave_unfinished(world, hub, worker, facts):
    """One task takes the worker's only slot, and ends while the coordinator is away. The others wait."""
    tasks = facts["tasks"]
    words = ["--workspace", "project", "--artifact", "notes.txt", "--", "sh", "-c", UNDELIVERED]
    tasks["undelivered"] = world.submit(*words, token="member")
    eventually(lambda: world.call("GET", f"{TASKS}/{tasks['undelivered']}/log")["size"], "its first line")
    run = world.call("GET", f"{TASKS}/{tasks['undelivered']}")["runs"][0]["id"]

    tasks["HELD_TOKEN"] = world.submit("--agent", "holder", token="limited")
    for secret, token in (("SHARED_TOKEN", "member"), ("ADMIN_TOKEN", "admin")):
        tasks[secret] = world.submit("--secret", secret, *digest_of(secret), token=token)
    reader = {"adapter_config": {"command": ["cat", "notes.txt"]}, "tags": ["tier=gold"]}
    reader["workspace"] = {"upload": upload(world, b"named\n")}
    tasks["reader"] = world.call("POST", TASKS, reader, token="member")["id"]
    facts["unnamed_upload"] = upload(world, b"not yet named\n")
    upload(world, b"never finished\n", whole=False)

    world.stop(hub)
    (ROOT / "worker/worker/workspaces/default" / run / "files/go").touch()
    worker.terminate()
    assert worker.wait(60) == 0


def trim_session(state):
    """Keeps only the messages. The rest is the makers' own prompts and files, and facts about the machine."""
    for entry in state.iterdir():
        if entry.name not in ("projects", "sessions"):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for file in state.rglob("*.jsonl"):
        kept = []
        for line in file.read_text().splitlines():
            record = json.loads(line)
            if record["type"] == "session_meta":
                record["payload"].pop("base_instructions", None)
                kept.append(record)
            elif record["type"] in ("user", "assistant", "response_item") and re.search("sesame|Noted", line):
                if "parentUuid" in record:
                    record["parentUuid"] = kept[-1]["uuid"] if kept else None
                kept.append(record)
        file.write_text("".join(json.dumps(record) + "\n" for record in kept))


def fill(world):
    """Returns what check.py needs to know."""
    hub, lab = world.serve("hub"), world.serve("lab")
    for token, name in (("operator", "hub"), ("lab", "lab")):
        world.tokens[token] = tomllib.loads((ROOT / name / "client.toml").read_text())["token"]
    world.serve_endpoint()
    (ROOT / "project").mkdir()
    (ROOT / "project/notes.txt").write_text("first\n")
    create_accounts(world)
    facts = {"tokens": world.tokens, "secrets": SECRETS, "tasks": {}, "invitation": enrol_hosts(world)}
    worker = world.work(ROOT / "clis")
    run_tasks(world, facts)
    facts["browser"], facts["console_code"] = sign_in(world)
    leave_unfinished(world, hub, worker, facts)
    world.stop(lab)
    for state in ROOT.glob("worker/worker/workspaces/*/*/session/state"):
        trim_session(state)
    empty = [table for table, rows in tables.of_sqlite(ROOT / "hub/trimus.db").items() if not rows]
    assert not empty, f"the recording puts nothing in {empty}"
    return facts


def views_of(world, directory, **variables):
    coordinator = world.serve("hub", directory, **variables)
    shown = views.take_views(world)
    world.stop(coordinator)
    return shown


def save(file, data):
    for local in (CHECKOUT, Path(sys.argv[1]).resolve(), AGENT_CLIS.resolve(), os.uname().release):
        assert os.fsencode(local) not in data, f"{file.name} would name {local}"
    file.write_bytes(lzma.compress(data, preset=9))


def archive(*names):
    return output_of(["tar", "-c", "--numeric-owner", "--sort=name", "-C", ROOT, *names])


def record(world):
    version = world.run("trimus-coordinator", "--version").decode().split()[-1]
    folder = Path(__file__).with_name(version)
    folder.mkdir()
    facts = fill(world)
    save(folder / "sqlite.tar.xz", archive("hub"))
    save(folder / "peer.tar.xz", archive("lab"))
    save(folder / "worker.tar.xz", archive("worker"))
    world.run("trimus-coordinator", "backup", "--dir", "hub", folder / "sqlite.backup")

    shutil.copytree(ROOT / "hub", ROOT / "shown")
    facts["views"] = {"sqlite": views_of(world, "shown")}
    url = world.empty_database()
    world.run("trimus-coordinator", "migrate", "--dir", "hub", DATABASE_URL=url)
    facts["views"]["postgres"] = views_of(world, "hub", DATABASE_URL=url)
    dump = output_of([postgres_program("pg_dump"), "--format=custom", "--compress=0", "--schema=trimus", url])
    (ROOT / "postgres.dump").write_bytes(dump)
    names = ["encryption.key", "ca.pem", "client.toml", "store-is-in-postgresql"]
    save(folder / "postgres.tar.xz", archive("postgres.dump", *(f"hub/{name}" for name in names)))
    facts["recorded_at"] = world.now()
    save(folder / "facts.json.xz", json.dumps(facts, indent=1).encode())
    print(folder)


def main():
    unshare(CLONE_NEWNS)
    output_of(["mount", "--make-rprivate", "/"])
    output_of(["mount", "-t", "tmpfs", "-o", "size=2g,mode=755", "recording", ROOT])
    (ROOT / "clis").mkdir()
    output_of(["mount", "--bind", "-o", "ro", AGENT_CLIS, ROOT / "clis"])
    with World(os.path.abspath(sys.argv[1]), ROOT, time.time() - AGE) as world:
        record(world)


if __name__ == "__main__":
    main()
