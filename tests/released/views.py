"""What a coordinator shows of its store, and how a later build's answers are compared with a release's."""

import base64
import json

# They describe the moment of the request, and not what is stored.
MOMENTARY = {"waiting_reason", "problem"}
# A later build may show something else here, since the changelog says that a default has changed.
NEW_DEFAULTS = {"effective"}

OF_INSTANCE = ["authorities", "companies", "tokens", "invitations", "workers", "usage", "audit?limit=1000"]
OF_COMPANY = ["tasks", "secrets", "agents", "protected-tags", "peers"]
OF_COMPANY += ["egress/rules", "egress/events", "egress/denials"]


def paths_of_store(world):
    """Every path that shows the operator something stored."""
    yield from (f"/v1/{path}" for path in OF_INSTANCE)
    yield from (f"/v1/workers/{worker['id']}" for worker in world.call("GET", "/v1/workers")["items"])
    for company in world.call("GET", "/v1/companies")["items"]:
        base = f"/v1/companies/{company['id']}"
        yield from (f"{base}/{path}" for path in OF_COMPANY)
        for listed in world.call("GET", f"{base}/tasks")["items"]:
            yield (task := f"{base}/tasks/{listed['id']}")
            for run in world.call("GET", task)["runs"]:
                parts = ["log"] + [file["kind"] for file in run["files"]]
                yield from (f"{task}/{part}?attempt={run['attempt']}" for part in parts)


def view(world, token, path):
    reply = world.request("GET", path, token=token)
    assert reply.status == 200, f"{path}: {reply.status} {reply.data}"
    if "json" not in reply.headers["Content-Type"]:
        return base64.b64encode(reply.data).decode()
    shown = json.loads(reply.data)
    if path.endswith("/peers"):
        for peer in shown["items"]:
            del peer["state"], peer["last_seen_at"]
    return shown


def take_views(world):
    """The view of each token, at each path."""
    turns = world.call("GET", "/a2a/tasks", token="caller")["tasks"]
    paths = {
        "operator": paths_of_store(world),
        "member": ["/v1/companies/default/secrets"],
        "caller": [f"/a2a/tasks/{task['id']}" for task in turns],
    }
    return {token: {path: view(world, token, path) for path in paths[token]} for token in paths}


def differences(released, shown, where):
    """An object may have gained fields. Nothing else may differ."""
    if isinstance(released, dict) and isinstance(shown, dict):
        for key in sorted(released.keys() - MOMENTARY - NEW_DEFAULTS):
            if key in shown:
                yield from differences(released[key], shown[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(released, list) and isinstance(shown, list) and len(released) == len(shown):
        for index, pair in enumerate(zip(released, shown, strict=True)):
            yield from differences(*pair, f"{where}[{index}]")
    elif released != shown:
        yield f"{where} was {released!r:.300}, and is {shown!r:.300}"
