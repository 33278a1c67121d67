"""The server behind mock_model.h: mock_model.py DIRECTORY.

It answers as DIRECTORY/script.json says, and writes each request to DIRECTORY/request-N.json. With
DIRECTORY/identity.pem it speaks TLS, either at once or after a CONNECT.
"""

import itertools
import json
import select
import socket
import ssl
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DIRECTORY = Path(sys.argv[1])
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def new_id(prefix):
    """Ids are random: claude drops a tool call whose id is already in the session."""
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def anthropic_reply(model, reply):
    """The reply's first events, its last events, and its form without streaming."""
    blocks = [{"type": "text", "text": reply["text"]}] if reply["text"] else []
    if reply["tool"] or reply["command"]:
        arguments = json.loads(reply["tool_input"]) if reply["tool"] else {"command": reply["command"]}
        name = reply["tool"] or "Bash"
        blocks.append({"type": "tool_use", "id": new_id("toolu"), "name": name, "input": arguments})
    stop = {"stop_reason": "tool_use" if reply["tool"] or reply["command"] else "end_turn"}
    usage = {
        "input_tokens": reply["input_tokens"],
        "output_tokens": 0,
        "cache_read_input_tokens": reply["cache_read_tokens"],
        "cache_creation_input_tokens": reply["cache_write_tokens"],
        **json.loads(reply.get("more_usage", "{}")),
    }
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    first = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        first += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    output = {"output_tokens": reply["output_tokens"]}
    last = [{"type": "message_delta", "delta": stop, "usage": output}, {"type": "message_stop"}]
    if reply["stream_error"]:
        last = [{"type": "error", "error": {"type": reply["stream_error"], "message": "mock error"}}]
    return first, last, {**message, **stop, "content": blocks, "usage": {**usage, **output}}


def openai_reply(model, reply):
    """As anthropic_reply."""
    items = []
    if reply["text"]:
        content = [{"type": "output_text", "text": reply["text"]}]
        items.append({"type": "message", "role": "assistant", "content": content})
    arguments = reply["tool_input"] if reply["tool"] else json.dumps({"cmd": reply["command"]})
    if reply["command"] and reply["code_mode"]:
        code = f"text(await tools.exec_command({arguments}));"
        items.append({"type": "custom_tool_call", "call_id": new_id("call"), "name": "exec", "input": code})
    elif reply["tool"] or reply["command"]:
        call = {"name": reply["tool"] or "exec_command", "arguments": arguments}
        items.append({"type": "function_call", "call_id": new_id("call"), **call})
    all_input = reply["input_tokens"] + reply["cache_read_tokens"]
    usage = {
        "input_tokens": all_input,
        "input_tokens_details": {"cached_tokens": reply["cache_read_tokens"]},
        "output_tokens": reply["output_tokens"],
        "total_tokens": all_input + reply["output_tokens"],
        **json.loads(reply.get("more_usage", "{}")),
    }
    response = {"id": new_id("resp"), "object": "response", "model": model}
    if reply.get("service_tier"):
        response["service_tier"] = reply["service_tier"]
    first = [{"type": "response.created", "response": {**response, "usage": None}}]
    first += [{"type": "response.output_item.done", "item": item} for item in items]
    last = [{"type": "response.completed", "response": {**response, "usage": usage}}]
    if reply["stream_error"]:
        error = {"code": reply["stream_error"], "message": "mock error"}
        last = [{"type": "response.failed", "response": {**response, "error": error}}]
    return first, last, {**response, "output": items, "usage": usage}


ROUTES = {"/v1/messages": anthropic_reply, "/v1/responses": openai_reply}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            if self.server.tls and self.request.recv(1, socket.MSG_PEEK) == b"\x16":
                self.start_tls()
            super().handle()
        except OSError:  # The client left, or did not trust the certificate.
            pass

    def start_tls(self):
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.setup()

    def do_CONNECT(self):
        self.record("")
        self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        self.start_tls()
        self.close_connection = False

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        self.record(body)
        path = self.path.partition("?")[0]
        route = next((route for end, route in ROUTES.items() if path.endswith(end)), None)
        if path.endswith("/v1/messages/count_tokens"):
            self.send_json(200, {"input_tokens": len(body) // 4})
        elif self.command != "POST" or route is None:
            self.send_failure(404)
        else:
            self.answer(route, json.loads(body), self.server.next_reply())

    do_GET = do_HEAD = do_PUT = do_DELETE = do_POST

    def answer(self, route, request, reply):
        if reply["hang"]:
            self.wait_until(lambda: False)
        if reply["status"]:
            self.send_failure(reply["status"], reply["text"], reply["headers"])
            return
        first, last, whole = route(request.get("model"), reply)
        if not request.get("stream"):
            self.send_json(200, whole, reply["headers"])
            return
        framing = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self.send_head(200, {**framing, **reply["headers"]})
        self.send_events(first, reply["dribble"])
        if reply["cut"]:
            raise ConnectionError
        if reply["pause"]:
            self.wait_until((DIRECTORY / "resume").exists)
        self.send_events(last, reply["dribble"])
        self.wfile.write(b"0\r\n\r\n")

    def wait_until(self, condition):
        while not condition():
            if select.select([self.connection], [], [], 0.02)[0]:
                with self.server.lock:
                    print("abandoned", flush=True)
                raise ConnectionError

    def send_events(self, events, dribble):
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        size = 3 if dribble else len(text)
        for start in range(0, len(text), size):
            piece = text[start : start + size]
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def send_failure(self, status, message="", headers=None):
        error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message or f"mock error {status}"}
        self.send_json(status, {"type": "error", "error": error}, headers)

    def send_json(self, status, value, headers=None):
        body = json.dumps(value).encode()
        self.send_head(
            status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}
        )
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def record(self, body):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        entry = {"method": self.command, "target": self.path, "headers": headers, "body": body}
        with self.server.lock:
            draft = DIRECTORY / "draft"
            draft.write_text(json.dumps(entry))
            draft.rename(DIRECTORY / f"request-{next(self.server.request_numbers)}.json")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lock = threading.Lock()
        self.request_numbers = itertools.count()
        self.taken = {}
        self.tls = None
        if (DIRECTORY / "identity.pem").exists():
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(DIRECTORY / "identity.pem")

    def next_reply(self):
        with self.lock:
            script = json.loads((DIRECTORY / "script.json").read_text())
            position = next(self.taken.setdefault(script["serial"], itertools.count()))
            return script["replies"][min(position, len(script["replies"]) - 1)]


if __name__ == "__main__":
    server = Server()
    print("port", server.server_port, flush=True)
    server.serve_forever()
