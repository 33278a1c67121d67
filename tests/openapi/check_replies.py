"""Calls every operation on a coordinator that holds one of everything, and has a worker named `real`.

The client fails on a reply that lacks a required field, or has one that is not described. At the end, every
field that is described must have been seen.
"""

import uuid

from client import PATIENCE, Client, eventually
from description import JSON
from good_requests import good_requests
from scene import COMMAND, LIMITS, Host, Scene


def run_on_the_real_worker(api, scene):
    script = 'getent hosts unlisted.test; echo b >b.txt; echo Which? >"$TRIMUS_OUTBOX/question"; echo ran'
    request = {"workspace": scene.workspace, "artifacts": ["*.txt"]}
    task = api("submitTask", request | {"adapter_config": {"command": ["sh", "-c", script]}})
    task = api("getTask", id=task["id"], wait=PATIENCE - 1)
    assert task["worker"] == "real" and task["denials"] and len(task["files"]) == 3, task
    for operation in ("readLog", "explainTask", "listArtifactFiles"):
        api(operation, id=task["id"])
    reply = api("replyToTask", {"prompt": "That one."}, id=task["id"])
    assert api("getTask", id=reply["id"], wait=PATIENCE - 1)["state"] == "succeeded"
    api("getWorker", worker="real")


def store_every_setting(api, scene):
    secret = scene.shared_secret
    claude = {"model": "model-1", "effort": "low", "instructions": "Be brief.", "max_turns": 3}
    claude |= {"allowed_models": ["claude-sonnet-*"]}
    claude |= {"max_budget_usd": 0.5, "allowed_tools": ["Read"], "extra_args": ["--verbose"]}
    endpoint = {"endpoint_url": f"{api.url}/none?key=1", "method": "PUT", "headers": {"x-mode": "fast"}}
    endpoint |= {"auth_header": secret, "payload": "prompt", "timeout_seconds": 5}
    claude |= {"project_config": True, "json_schema": {"type": "object"}}
    scene.agent(adapter="claude_sandbox", adapter_config=claude | {"dangerously_skip_permissions": False})
    scene.agent(adapter_config=endpoint, max_timeout_seconds=600)
    scene.agent(adapter_config={"image": "debian:12"}, gpus=1, volumes=["data"], accepts_workspaces=True)
    scene.queued_task(agent=scene.shared_agent, adapter_config={})
    layers = [scene.workspace["upload"]]
    scene.queued_task(workspace={"layers": layers, "history": layers})
    scene.queued_task(workspace={"from": scene.shared_task})
    steps = {"setup": ["true"], "cache_setup": ["*.lock"], "check": ["true"]}
    clone = {"git": "https://allowed.test/a.git", "ref": "main", "depth": 1, "push": "fix"}
    pusher = api("setSecret", {"name": scene.name(), "value": "not-a-real-value", "allow_push": True})
    scene.queued_task(
        adapter_config=COMMAND | LIMITS | {"env": {"MODE": "fast"}} | steps,
        workspace=clone | {"secret": pusher["name"]},
        gpus=1,
        volumes=["data"],
        issue={"id": "ENG-42"},
        interactive=True,
        idempotency_key="once",
    )
    other = {"adapter_config": COMMAND, "idempotency_key": "once"}
    assert api.send(api.request("submitTask", other)).status_code == 409


def delegate_to_a_peer(api, scene):
    skill = scene.agent(scene.partner)
    api("publishAgent", company=scene.partner, name=skill)
    api(
        "submitTask", {"prompt": "Go.", "adapter_config": {"peer": scene.shared_peer["name"], "skill": skill}}
    )
    [task] = eventually(lambda: api("listTasks", company=scene.partner)["items"])
    api("getTask", company=scene.partner, id=task["id"])
    api("listPeers", company=scene.partner)
    token = api("createToken", {"role": "caller", "company": scene.partner})["secret"]
    secret = api("setSecret", {"name": scene.name(), "value": token})["name"]
    api("addPeer", {"name": scene.name(), "url": api.url, "ca": api.ca, "secret": secret})


def copy_a_worker(api, scene):
    host = Host(scene).connect()
    hello = host.hello()
    hello.body |= {"session": uuid.uuid4().hex, "boot_id": "elsewhere"}
    assert not api.send(hello).ok
    api.must(host.claim())
    assert not api.send(hello).ok
    assert api("getWorker", worker=host.name)["conflict"]


def read_everything(api, caller):
    """With the caller's own view of it: a viewer gets nulls where an admin gets values."""
    for name, operation in api.description.operations.items():
        if name.startswith("list") and set(operation.parameters["path"]) <= {"company"}:
            api.send(api.request(name, caller=caller))
    for task in api("listTasks", caller=caller)["items"]:
        api("getTask", caller=caller, id=task["id"])


def show_that_the_check_can_fail(api, scene):
    task = api("getTask", id=scene.shared_task)
    assert api.description.faults("Task", task | {"novelty": 1})
    assert api.description.faults("Task", task | {"runs": [task["runs"][0] | {"novelty": 1}]})
    assert api.description.faults("Task", {name: value for name, value in task.items() if name != "state"})
    assert api.description.faults("Task", task | {"created_at": "yesterday"})


def main():
    api = Client()
    scene = Scene(api)
    for step in (run_on_the_real_worker, store_every_setting, delegate_to_a_peer, copy_a_worker):
        step(api, scene)
    for make in good_requests(scene).values():
        api.must(make())
    failing = scene.host("reporting")
    _, run = failing.start_run()
    outcome = {"state": "failed", "exit_code": 1, "failure": {"reason": "exit_code", "message": "It failed."}}
    reports = [{"company": "default", "run": one, "outcome": outcome} for one in (run, uuid.uuid4().hex)]
    api.must(failing.sync(reports=reports))
    assert api.must(failing.sync(free_runs=[{"company": "default", "run": run}]))["spent"] == [run]
    api("submitTask", [{"adapter_config": {"command": ["true"]}, "tags": ["nowhere"]}] * 2)
    viewer = api("createToken", {"role": "viewer"})["secret"]
    for caller in (api.operator, api.caller({"Authorization": f"Bearer {viewer}"})):
        read_everything(api, caller)
    show_that_the_check_can_fail(api, scene)

    described = {
        field
        for operation in api.description.operations.values()
        for content in operation.replies.values()
        if JSON in content
        for field in api.description.fields(content[JSON]["schema"])
    }
    assert described == api.seen_fields, f"no reply had {sorted(described - api.seen_fields)}"
    print("every reply fits")


main()
