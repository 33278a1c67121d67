"""For each operation, a way to make a request that succeeds. Whatever one uses up is made anew each time."""

import functools

from scene import COMMAND, PATCH, Host, identity_of


def unused_upload(scene):
    content = scene.name().encode()
    scene.api("uploadPart", content, **identity_of(content))
    return identity_of(content)["sha256"]


def client_requests(scene):
    api, task, agent = scene.api, scene.shared_task, scene.shared_agent
    return {
        "createCompany": lambda: {"body": {"id": scene.name()}},
        "updateCompany": lambda: {"body": {"weight": 2, "max_running": 5}, "company": scene.partner},
        "createToken": lambda: {"body": {"role": "member", "agents": [agent], "expires_in_seconds": "1h"}},
        "revokeToken": lambda: {"id": api("createToken", {"role": "viewer"})["id"]},
        "submitTask": lambda: {"body": {"adapter_config": COMMAND, "tags": ["nowhere"]}},
        "getTask": lambda: {"id": task},
        "explainTask": lambda: {"id": scene.queued_task(queue_timeout_seconds=600)},
        "cancelTask": lambda: {"id": scene.queued_task()},
        "retryTask": lambda: {"id": task},
        "replyToTask": lambda: {
            "body": {"prompt": "The second.", "workspace": scene.workspace},
            "id": scene.ended_task(),
        },
        "deleteTask": lambda: {"id": api("cancelTask", id=scene.queued_task())["id"]},
        "removeUpload": lambda: {"sha256": unused_upload(scene)},
        "readLog": lambda: {"id": task},
        "uploadPart": lambda: {"body": (content := scene.name().encode())} | identity_of(content),
        "downloadUpload": lambda: {"sha256": scene.workspace["upload"]},
        "getProject": lambda: {"project": "ab"},
        "downloadPatch": lambda: {"id": task},
        "downloadChanges": lambda: {"id": task},
        "downloadArtifacts": lambda: {"id": task},
        "listArtifactFiles": lambda: {"id": task},
        "downloadArtifactFile": lambda: {"id": task, "index": 0},
        "setSecret": lambda: {"body": {"name": scene.name(), "value": "not-a-real-value"}},
        "removeSecret": lambda: {"name": scene.secret()},
        "createAgent": lambda: {
            "body": {"name": scene.name(), "adapter": "claude_sandbox", "adapter_config": {}}
        },
        "getAgent": lambda: {"name": agent},
        "updateAgent": lambda: {"body": {"adapter_config": COMMAND}, "name": scene.agent()},
        "removeAgent": lambda: {"name": scene.agent()},
        "publishAgent": lambda: {"body": {"description": "Paints.", "public": True}, "name": agent},
        "unpublishAgent": lambda: {"name": agent},
        "setPrice": lambda: {"body": {"model": "my-model*", "input": 1.25, "output": 10, "fast_factor": 2}},
        "removePrice": lambda: {
            "model": api("setPrice", {"model": scene.name(), "input": 1, "output": 2})["model"]
        },
        "addRules": lambda: {"body": {"rules": [f"*.{scene.name()}.test:8443"]}},
        "removeRule": lambda: {"rule": scene.rule()},
        "checkHost": lambda: {"host": "allowed.test"},
        "getConsoleSession": lambda: {"caller": scene.browser()},
        "signOut": lambda: {"caller": scene.browser()},
    }


def fleet_requests(scene):
    api = scene.api
    return {
        "inviteWorker": lambda: {"body": {"name": scene.name(), "tags": [scene.name()]}},
        "withdrawInvitation": lambda: {"id": api("inviteWorker")["id"]},
        "unprotectTag": lambda: {"name": scene.protected_tag()},
        "getWorker": lambda: {"worker": scene.host("ending").name},
        "tagWorker": lambda: {"body": {"add": ["zone=a"]}, "worker": scene.host("steered").name},
        "drainWorker": lambda: {"worker": scene.host("steered").name},
        "resumeWorker": lambda: {"worker": scene.host("steered").name},
        "revokeWorker": lambda: {"worker": Host(scene).name},
        "removeWorker": lambda: {"worker": Host(scene).name},
        "invitePeer": lambda: {"body": {"name": scene.name()}},
        "getPeer": lambda: scene.shared_peer,
        "tagPeer": lambda: {"body": {"add": ["far"]}} | scene.shared_peer,
        "revokePeer": lambda: scene.peer(scene.company()),
        "removePeer": lambda: scene.peer(scene.company()),
        "renewCertificate": lambda: {
            "body": {"certificate_request": scene.certificate_request},
            "caller": scene.host("steered").caller,
        },
        "downloadWorkspace": lambda: {
            "caller": (host := scene.host("files")).caller,
            "company": "default",
            "run": host.start_run()[1],
            "sha256": scene.workspace["upload"],
        },
        "recallTask": lambda: {
            "caller": (host := scene.host("files")).caller,
            "company": "default",
            "run": host.start_run()[1],
        },
        "exchangeSkills": lambda: {"body": {"skills": ["draw"]}, "caller": scene.joiner()},
        "leaveAsPeer": lambda: {"caller": scene.joiner()},
    }


def good_requests(scene):
    """By operation id. An operation that is named nowhere here needs no arguments."""
    api = scene.api
    arguments = client_requests(scene) | fleet_requests(scene)

    def from_arguments(operation):
        return api.request(operation, **arguments.get(operation, dict)())

    def send_file():
        host = scene.host("files")
        return host.send_file(host.start_run()[1], "patch", PATCH)

    return {name: functools.partial(from_arguments, name) for name in api.description.operations} | {
        "signIn": scene.signing_in,
        "addPeer": lambda: scene.adding_inviter(scene.company()),
        "joinAsWorker": lambda: scene.joining("joinAsWorker", api("inviteWorker")),
        "joinAsPeer": scene.joining_as_peer,
        # A second session would get the 503 by which a contested identity is told to ask again.
        "openSession": lambda: Host(scene).hello(),
        "reportRun": lambda: (host := scene.host("reporting")).report(host.start_run()[1]),
        "syncWorker": lambda: scene.host("beating").heartbeat(),
        "uploadRunFilePart": send_file,
    }
