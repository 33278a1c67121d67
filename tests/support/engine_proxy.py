"""Stands between a worker and the Docker engine, and weakens each container that is created through it.

usage: engine_proxy.py SOCKET CHANGES [DISGUISE]

CHANGES is a JSON object. Each key is a dotted path in the request, and its value replaces what is there.
A value of the form {"from": A, "to": B} replaces only A.

DISGUISE is a file with a reply to GET /version. While it exists, the proxy passes for that engine: it gives
that reply and that version in /info, and refuses the API versions that the engine would.
"""

import contextlib
import json
import pathlib
import re
import socket
import socketserver
import sys
import threading

ENGINE = "/var/run/docker.sock"
CHANGES = json.loads(sys.argv[2])
DISGUISE = pathlib.Path(sys.argv[3]) if len(sys.argv) > 3 else None


def weakened(body):
    request = json.loads(body)
    for path, value in CHANGES.items():
        *parents, key = path.split(".")
        target = request
        for parent in parents:
            target = target[parent]
        if not (isinstance(value, dict) and "from" in value):
            target[key] = value
        elif target.get(key) == value["from"]:
            target[key] = value["to"]
    return json.dumps(request).encode()


def engine_info() -> dict[str, object]:
    with socket.socket(socket.AF_UNIX) as engine:
        engine.connect(ENGINE)
        engine.sendall(b"GET /info HTTP/1.0\r\n\r\n")
        return json.loads(engine.makefile("rb").read().partition(b"\r\n\r\n")[2])


def disguised_reply(target: str, version: dict[str, str]) -> tuple[str, object] | None:
    """The status and body, or None for a request that the real engine is to answer."""
    minor, path = re.fullmatch(r"(?:/v1\.(\d+))?(.*)", target).groups()
    oldest, newest = (int(version[key].removeprefix("1.")) for key in ("MinAPIVersion", "ApiVersion"))
    if minor and not oldest <= int(minor) <= newest:
        return "400 Bad Request", {"message": f"client version 1.{minor} is too old or too new"}
    if path == "/version":
        return "200 OK", version
    if path == "/info":
        return "200 OK", engine_info() | {"ServerVersion": version["Version"]}
    return None


def copy(read, destination):
    with contextlib.suppress(OSError, ValueError):
        while data := read(65536):
            destination.sendall(data)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_WR)


class Relay(socketserver.StreamRequestHandler):
    """The worker sends one request on each connection."""

    def handle(self):
        head = body = b""
        while line := self.rfile.readline():
            head += line
            if line == b"\r\n":
                break
        if length := re.search(rb"(?i)content-length: (\d+)", head):
            body = self.rfile.read(int(length[1]))
        if head and DISGUISE and DISGUISE.exists():
            if reply := disguised_reply(head.split()[1].decode(), json.loads(DISGUISE.read_text())):
                text = json.dumps(reply[1])
                self.wfile.write(f"HTTP/1.1 {reply[0]}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())
                return
            head = re.sub(rb"^(\w+ )/v1\.\d+", rb"\1", head)
        if re.match(rb"POST \S*/containers/create", head):
            body = weakened(body)
            head = head.replace(length[0], b"Content-Length: %d" % len(body))
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(ENGINE)
            engine.sendall(head + body)
            upstream = threading.Thread(target=copy, args=(self.rfile.read1, engine), daemon=True)
            upstream.start()
            copy(engine.recv, self.connection)
            upstream.join()


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128


with Server(sys.argv[1], Relay) as server:
    print("ready", flush=True)
    server.serve_forever()
