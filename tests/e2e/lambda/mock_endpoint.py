"""The server behind mock_endpoint.h: mock_endpoint.py DIRECTORY.

It answers /reply with the bytes of DIRECTORY/reply, and other paths as the methods of Handler say. It writes
each request to DIRECTORY/request-N.json. With DIRECTORY/identity.pem it speaks TLS, and with
DIRECTORY/clients.pem it demands a certificate.
"""

import contextlib
import itertools
import json
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DIRECTORY = Path(sys.argv[1])
SERIALS = itertools.count()
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = {"method": self.command, "target": self.path, "headers": headers, "body": body.decode()}
        serial = next(SERIALS)
        draft = DIRECTORY / f"draft-{serial}"
        draft.write_text(json.dumps(request))
        draft.rename(DIRECTORY / f"request-{serial}.json")
        with contextlib.suppress(OSError):
            getattr(self, "answer_" + self.path[1:].partition("?")[0].partition("/")[0])()
        (DIRECTORY / f"ended-{serial}").touch()

    do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815

    def answer_reply(self):
        self.wfile.write((DIRECTORY / "reply").read_bytes())

    def answer_hang(self):
        self.rfile.read(1)

    def answer_begin(self):
        self.wfile.write(STREAM_HEAD + chunk(b"begun\n"))
        self.rfile.read(1)

    def answer_drip(self):
        self.wfile.write(STREAM_HEAD)
        for _ in range(6000):
            self.wfile.write(chunk(b"."))
            time.sleep(0.05)

    def answer_flood(self):
        self.wfile.write(STREAM_HEAD)
        for _ in range(16384):
            self.wfile.write(chunk(b"x" * 65536))
        self.rfile.read(1)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    context = None

    def finish_request(self, request, client_address):
        if not self.context:
            Handler(request, client_address, self)
            return
        with self.context.wrap_socket(request, server_side=True, do_handshake_on_connect=False) as secured:
            try:
                secured.do_handshake()
            except OSError:
                # Closing with unread input would reset the connection, and the client could lose the alert.
                with contextlib.suppress(OSError):
                    while super(ssl.SSLSocket, secured).recv(65536):
                        pass
                return
            Handler(secured, client_address, self)


def main():
    server = Server(("127.0.0.1", 0), Handler)
    if (DIRECTORY / "identity.pem").exists():
        server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.context.load_cert_chain(DIRECTORY / "identity.pem")
        if (DIRECTORY / "tls-1.2").exists():
            server.context.maximum_version = ssl.TLSVersion.TLSv1_2
        if (DIRECTORY / "clients.pem").exists():
            server.context.verify_mode = ssl.CERT_REQUIRED
            server.context.load_verify_locations(DIRECTORY / "clients.pem")
    print("port", server.server_address[1], flush=True)
    server.serve_forever()


main()
