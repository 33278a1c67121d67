"""Runs a build's real programs in a directory, for record.py and check.py.

It has a network of its own, with only a loopback, so the ports in a recording are always free. It has a clock
of its own too, so nothing in a recording ever expires.
"""

import contextlib
import ctypes
import glob
import http.client
import json
import socket
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
AGENT_CLIS = CHECKOUT / "build/agent-clis/packages"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PORTS = {"hub": 7443, "lab": 7444}
ENDPOINT = ("127.0.0.1", 8000)
PATIENCE = 120

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWNET = 0x20000, 0x4000000, 0x40000000
X509_V_FLAG_NO_CHECK_TIME = 0x200000


def unshare(flags):
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a namespace; this needs root")


def output_of(argv, **options):
    options.setdefault("env", {"PATH": PATH})
    options.setdefault("input", b"")
    done = subprocess.run(argv, capture_output=True, timeout=PATIENCE, **options)
    if done.returncode != 0:
        raise AssertionError(f"{argv} exited with {done.returncode}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def postgres_program(name):
    return max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"))


class Endpoint(BaseHTTPRequestHandler):
    """A lambda agent's service. It answers with the prompt in capitals."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"]))
        usage = {"model": "small", "input_tokens": 812, "output_tokens": 95, "cost_usd": 0.002}
        reply = {"trimus_reply": 1, "text": request["prompt"].upper(), "data": {"n": 3}, "usage": usage}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class World(contextlib.ExitStack):
    """`root` holds the state directories: `hub`, its peer `lab`, and `worker`. Its clock starts at `now`."""

    def __init__(self, build, root, now):
        super().__init__()
        unshare(CLONE_NEWNET | CLONE_NEWUTS)
        socket.sethostname("recorded")
        output_of(["ip", "link", "set", "lo", "up"])
        self.build, self.root = Path(build), Path(root)
        self.offset = round(now - time.time())
        self.environment = {
            "PATH": PATH,
            "HOME": str(self.root),
            "LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0],
            "FAKETIME": f"{self.offset:+}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        self.tokens = {}
        self.logs = []

    def __exit__(self, failure, *details):
        super().__exit__(failure, *details)
        for log in self.logs if failure else []:
            print(f"--- {log.name}\n{log.read_text(errors='replace')[-4000:]}", file=sys.stderr)

    def now(self):
        return time.time() + self.offset

    def run(self, program, *words, stdin=b"", **variables):
        argv = [self.build / "bin" / program, *words]
        return output_of(argv, input=stdin, env=self.environment | variables, cwd=self.root)

    def start(self, name, argv, ready, environment):
        """Returns the process once a line of its output starts with `ready`, and the rest of that line."""
        log = self.root / f"{name}.{len(self.logs)}.log"
        self.logs.append(log)
        with log.open("wb") as out:
            process = subprocess.Popen(
                argv, env=environment, cwd=self.root, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
        self.callback(self.stop, process)

        def ready_line():
            assert process.poll() is None, f"{name} exited with {process.returncode}"
            lines = log.read_text(errors="replace").splitlines(keepends=True)
            return next((line for line in lines if line.startswith(ready) and line.endswith("\n")), None)

        return process, eventually(ready_line, f"{name} to start").removeprefix(ready).strip()

    @staticmethod
    def stop(process):
        """A worker drains at the first signal, and ends its runs at the second."""
        for end in (process.terminate, process.terminate, process.kill):
            end()
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(PATIENCE / 6)

    def serve(self, name="hub", directory=None, **variables):
        endpoint = "{}:{}".format(*ENDPOINT)
        argv = [self.build / "bin/trimus-coordinator", "serve", "--dir", self.root / (directory or name)]
        argv += ["--listen", f"127.0.0.1:{PORTS[name]}", "--console-listen", "off"]
        argv += ["--allow-private", endpoint, "--allow-http", endpoint]
        return self.start(name, argv, "listening on ", self.environment | variables)[0]

    def worker_variables(self):
        return {"TRIMUS_HOME": str(self.root / "worker"), "DOCKER_HOST": f"unix://{self.root}/no-docker"}

    def work(self, clis=AGENT_CLIS):
        """Starts the worker, with the pinned agents and a mock provider for them."""
        url = self.mock_model()
        settings = self.root / "worker.toml"
        settings.write_text(f"""
            slots = 1
            tags = ["region=eu"]
            claude.command = "{clis}/claude_agent_sdk/_bundled/claude"
            codex.command = "{clis}/codex_cli_bin/bin/codex"
            providers.anthropic.base_url = "{url}"
            providers.anthropic.prices."*" = {{ input = 3, output = 15, cache_read = 0.3, cache_write = 4 }}
            providers.openai.base_url = "{url}"
        """)
        argv = [self.build / "bin/trimus-worker", "run", "--config", settings]
        return self.start("worker", argv, "online as ", self.environment | self.worker_variables())[0]

    def mock_model(self):
        directory = self.root / "model"
        directory.mkdir()
        reply = dict.fromkeys(["command", "tool", "tool_input", "stream_error"], "")
        reply |= dict.fromkeys(["code_mode", "status", "hang", "pause", "cut", "dribble"], 0)
        reply |= {"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 30, "cache_write_tokens": 40}
        reply |= {"text": "Noted.", "headers": {}}
        (directory / "script.json").write_text(json.dumps({"serial": 1, "replies": [reply]}))
        argv = [sys.executable, "-B", CHECKOUT / "tests/support/mock_model.py", directory]
        return "http://127.0.0.1:" + self.start("model", argv, "port ", {"PATH": PATH})[1]

    def model_requests(self):
        return [json.loads(file.read_text()) for file in (self.root / "model").glob("request-*.json")]

    def serve_endpoint(self):
        """Returns the path and credential of each call, as they come."""
        server = self.enter_context(ThreadingHTTPServer(ENDPOINT, Endpoint))
        server.seen = []
        threading.Thread(target=server.serve_forever).start()
        self.callback(server.shutdown)
        return server.seen

    def empty_database(self):
        """Returns its URL."""
        argv = [self.build / "tests/throw-away-postgres"]
        server = self.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        sockets = server.stdout.readline().decode().strip()
        assert sockets, "cannot start PostgreSQL"
        output_of([postgres_program("createdb"), "-h", sockets, "-U", "postgres", "-O", "trimus", "trimus"])
        return f"postgres://trimus@/trimus?host={sockets}"

    def trimus(self, *words, token="operator", at="hub", stdin=b""):
        return self.run(
            "trimus",
            *words,
            stdin=stdin,
            TRIMUS_URL=f"https://127.0.0.1:{PORTS[at]}",
            TRIMUS_CA_FILE=str(self.root / at / "ca.pem"),
            TRIMUS_TOKEN=self.tokens[token if at == "hub" else at],
        )

    def submit(self, *words, **options):
        return self.trimus("submit", *words, **options).decode().strip()

    def request(self, method, path, body=None, token="operator", headers=None):
        """Returns the hub's reply, with its body in `data`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.root / "hub/ca.pem")
        context.verify_flags |= X509_V_FLAG_NO_CHECK_TIME
        headers = {"A2A-Version": "1.0", **(headers or {})}
        if token:
            headers["Authorization"] = "Bearer " + self.tokens[token]
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        link = http.client.HTTPSConnection("127.0.0.1", PORTS["hub"], context=context, timeout=PATIENCE)
        with contextlib.closing(link):
            link.request(method, path, body, headers)
            reply = link.getresponse()
            reply.data = reply.read()
        return reply

    def call(self, method, path, body=None, **options):
        reply = self.request(method, path, body, **options)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.data}"
        return json.loads(reply.data)

    def await_end(self, task, state="succeeded", company="default"):
        def ended():
            view = self.call("GET", f"/v1/companies/{company}/tasks/{task}?wait=10")
            return view["ended_at"] and view

        view = eventually(ended, f"task {task} to end")
        assert view["state"] == state, view
        return view
