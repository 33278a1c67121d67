"""The two ends of the gateway's benchmark.

serve                       prints its port on loopback, and answers one client after another
download|upload HOST PORT   moves the stream, and prints its GB/s
"""

import contextlib
import socket
import ssl
import sys
import time

# The gateway follows a TLS client's records, so the stream is made of them. Nothing is encrypted, since that
# would measure the two ends.
RECORD = b"\x17\x03\x03" + (16384 - 5).to_bytes(2, "big") + bytes(16384 - 5)
BLOCK = RECORD * 64
BLOCKS = 1024
SERVER_HELLO = b"\x16\x03\x03\x00\x26\x02\x00\x00\x22\x03\x03" + bytes(32)
REQUESTS = {"download": b"\x17\x03\x03\x00\x01d", "upload": b"\x17\x03\x03\x00\x01u"}


def client_hello(host):
    written = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), written, server_hostname=host)
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return written.read()


def read_record(peer):
    header = peer.recv(5, socket.MSG_WAITALL)
    return header + peer.recv(int.from_bytes(header[3:], "big"), socket.MSG_WAITALL)


def send(peer):
    for _ in range(BLOCKS):
        peer.sendall(BLOCK)


def receive(peer):
    buffer = bytearray(len(BLOCK))
    left = len(BLOCK) * BLOCKS
    while left > 0:
        count = peer.recv_into(buffer)
        if count == 0:
            sys.exit(f"the stream ended {left} bytes early")
        left -= count


def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    print("port", listener.getsockname()[1], flush=True)
    while True:
        with listener.accept()[0] as peer:
            read_record(peer)
            peer.sendall(SERVER_HELLO)
            if read_record(peer) == REQUESTS["download"]:
                send(peer)
            else:
                receive(peer)
                peer.sendall(b"!")


def measure(direction, host, port):
    hello = client_hello(host)
    with socket.create_connection((host, int(port))) as peer:
        start = time.monotonic()
        peer.sendall(hello)
        read_record(peer)
        peer.sendall(REQUESTS[direction])
        if direction == "download":
            receive(peer)
        else:
            send(peer)
            if peer.recv(1) != b"!":
                sys.exit("the server did not get it all")
        print(len(BLOCK) * BLOCKS / (time.monotonic() - start) / 1e9)


if sys.argv[1] == "serve":
    serve()
else:
    measure(*sys.argv[1:])
