"""A reader's machine: an ordinary user with the built programs and claude, example.com, and a model.

It needs root, and new network, mount and process namespaces, with which all of it vanishes.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
CLAUDE = SOURCE / "build/agent-clis/packages/claude_agent_sdk/_bundled/claude"
ROOT = Path("/run/guide")
HOME = ROOT / "home"
CHECKOUT = HOME / "trimus"
PROGRAMS = CHECKOUT / "build/release/bin"
NOBODY = 65534
PATIENCE_SECONDS = 60
# The gateway dials only addresses that look public. These are the ends of a cable that leads nowhere else.
OWN_ADDRESS, SITE_ADDRESS = "93.184.215.1", "93.184.215.2"
IN_INTERNET = ["nsenter", "--net=/run/netns/internet"]


def run(*argv, stdin=None):
    result = subprocess.run(argv, input=stdin, text=True, capture_output=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{argv[0]} failed: {result.stderr}")


def wait_until(condition):
    """Whether it came true in time."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def start_mock(name, *arguments, prefix=()):
    """Returns the last word of the line with which it says that it listens."""
    log = ROOT / f"{name}.log"
    with log.open("w") as out:
        argv = [*prefix, sys.executable, SOURCE / "tests/support" / name, *arguments]
        mock = subprocess.Popen(argv, stdout=out)
    wait_until(lambda: log.read_text().endswith("\n") or mock.poll() is not None)
    return log.read_text().split()[-1]


def make_home(programs):
    """The checkout may lie where the reader cannot look, so the programs are mounted in the reader's home."""
    claude = HOME / ".local/bin/claude"
    claude.parent.mkdir(parents=True)
    claude.touch()
    PROGRAMS.mkdir(parents=True)
    run("chown", "-R", f"{NOBODY}:{NOBODY}", HOME)
    run("mount", "--bind", "-o", "ro", programs, PROGRAMS)
    run("mount", "--bind", "-o", "ro", CLAUDE, claude)


def make_identity():
    """One certificate for every site, and the only one that the machine trusts."""
    trusted = ROOT / "certs"
    trusted.mkdir()
    key, certificate = ROOT / "key.pem", trusted / "ca-certificates.crt"
    names = "subjectAltName=DNS:example.com,DNS:api.anthropic.com"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=example.com"]
    run(*request, "-addext", names, "-keyout", key, "-out", certificate)
    run("mount", "--bind", trusted, "/etc/ssl/certs")
    identity = ROOT / "identity.pem"
    identity.write_text(certificate.read_text() + key.read_text())
    return identity


def start_internet(identity):
    run("ip", "netns", "add", "internet")
    run("ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", "internet")
    for side, own, other in ([], OWN_ADDRESS, SITE_ADDRESS), (IN_INTERNET, SITE_ADDRESS, OWN_ADDRESS):
        steps = f"link set lo up\naddress add {own} peer {other} dev cable\nlink set cable up\n"
        run(*side, "ip", "-batch", "-", stdin=steps)

    (ROOT / "resolv.conf").write_text(f"nameserver {SITE_ADDRESS}\n")
    resolver = Path("/etc/resolv.conf").resolve()
    if resolver.is_relative_to("/run"):  # A link of systemd-resolved's, whose target is now hidden.
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    run("mount", "--bind", ROOT / "resolv.conf", resolver)

    site = ROOT / "site"
    site.mkdir()
    (site / "index.html").write_text("<title>Example Domain</title>\n")
    start_mock("mock_internet.py", SITE_ADDRESS, site, identity, prefix=IN_INTERNET)


class World:
    def __init__(self, programs):
        if os.getpid() != 1:
            raise SystemExit("run this under: unshare --net --pid --mount-proc --kill-child")
        os.umask(0o022)
        # This also hides the machine's Docker, so that no worker makes a network there.
        run("mount", "-t", "tmpfs", "-o", "size=512m,mode=755", "tmpfs", "/run")
        make_home(programs)
        identity = make_identity()
        start_internet(identity)

        self.model = ROOT / "model"
        self.model.mkdir()
        self.scripts = 0
        shutil.copy(identity, self.model)
        self.environment = {
            "HOME": str(HOME),
            "LANG": "C.UTF-8",
            "PATH": f"{HOME}/.local/bin:/usr/bin:/bin",
            # The mock is also a proxy that leads only to itself, so no worker needs a setting to find it.
            "HTTPS_PROXY": f"http://127.0.0.1:{start_mock('mock_model.py', self.model)}",
            "NO_PROXY": "127.0.0.1,localhost,example.com",
        }

    def script_model(self, replies):
        """Each reply has some of the fields of ModelReply, in mock_model.h."""
        unset = ["text", "command", "tool", "status", "hang", "pause", "cut", "stream_error", "dribble"]
        usual = {"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 0, "cache_write_tokens": 0}
        usual |= dict.fromkeys(unset, "") | {"headers": {}}
        self.scripts += 1
        script = {"serial": self.scripts, "replies": [usual | reply for reply in replies]}
        (self.model / "script.json").write_text(json.dumps(script))

    def open_terminal(self, **streams):
        """A shell of the reader's, in the checkout, that reads its commands from a pipe."""
        return subprocess.Popen(
            ["bash", "-o", "pipefail"],
            cwd=CHECKOUT,
            env=self.environment,
            user=NOBODY,
            group=NOBODY,
            extra_groups=[],
            stdin=subprocess.PIPE,
            text=True,
            bufsize=1,
            **streams,
        )
