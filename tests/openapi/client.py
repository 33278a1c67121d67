"""Calls a coordinator by operation id, and holds each request and reply to the description."""

import http.cookiejar
import json
import pathlib
import sys
import time
from dataclasses import dataclass, field
from urllib.parse import quote

import requests
from description import BYTES, JSON, PATH, Description, schema_name

PATIENCE = 60


@dataclass
class Request:
    operation: str
    caller: requests.Session
    body: object = None
    path: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)


class Client:
    def __init__(self):
        """Reads `url`, `ca` and the operator's `token` on stdin. Files go in the working directory."""
        settings = json.load(sys.stdin)
        self.url = settings["url"]
        self.ca = settings["ca"]
        pathlib.Path("trusted.pem").write_text(self.ca)
        self.description = Description(PATH.read_text())
        self.operator = self.caller({"Authorization": f"Bearer {settings['token']}"})
        self.stranger = self.caller()
        self.seen_fields = set()

    def caller(self, headers=(), certificate=None):
        session = requests.Session()
        session.trust_env = False
        session.verify = "trusted.pem"
        session.cert = certificate
        session.headers.update(headers)
        session.cookies.set_policy(http.cookiejar.DefaultCookiePolicy(allowed_domains=[]))
        return session

    def request(self, operation, body=None, caller=None, **parameters):
        """Each parameter goes where the description puts it. A path's company is `default` by default."""
        in_path = self.description.operations[operation].parameters["path"]
        path = {name: str(({"company": "default"} | parameters)[name]) for name in in_path}
        query = {name: value for name, value in parameters.items() if name not in in_path}
        return Request(operation, caller or self.operator, body, path, query)

    def send(self, request):
        """Returns the response, whatever its status."""
        operation = self.description.operations[request.operation]
        if JSON in operation.request and request.body is not None:
            faults = self.description.faults(schema_name(operation.request[JSON]["schema"]), request.body)
            assert not faults, f"the request of {request.operation}: {faults}"
        path = operation.path.format_map({name: quote(value, "") for name, value in request.path.items()})
        body = {"data" if BYTES in operation.request else "json": request.body}
        response = request.caller.request(
            operation.method, self.url + path, params=request.query, timeout=PATIENCE, **body
        )
        content = operation.replies.get(str(response.status_code), operation.replies["default"])
        media_type = response.headers["Content-Type"]
        assert media_type in content, f"{request.operation} gave {response.status_code} as {media_type}"
        if media_type == JSON:
            schema, reply = content[JSON]["schema"], response.json()
            faults = self.description.faults(schema_name(schema), reply)
            assert not faults, f"the {response.status_code} of {request.operation}: {faults}"
            self.seen_fields.update(self.description.fields(schema, reply))
        return response

    def must(self, request):
        response = self.send(request)
        assert response.ok, f"{request.operation}: {response.text}"
        return response.json() if response.headers["Content-Type"] == JSON else response.content

    def __call__(self, operation, body=None, caller=None, **parameters):
        return self.must(self.request(operation, body, caller, **parameters))


def eventually(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found
