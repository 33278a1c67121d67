"""The two ends of the gateway's benchmark.

serve                       prints its port on loopback, and answers one client after another
download|upload HOST PORT   moves the stream, and prints its GB/s
"""

import socket
import sys
import time

BLOCK = bytearray(1 << 20)
BLOCKS = 1024
# Neither starts TLS or HTTP, so the gateway relays what follows as it does the rest of a TLS connection.
REQUESTS = {"download": b"\x00", "upload": b"\xff"}


def send(peer):
    for _ in range(BLOCKS):
        peer.sendall(BLOCK)


def receive(peer):
    left = len(BLOCK) * BLOCKS
    while left > 0:
        count = peer.recv_into(BLOCK)
        if count == 0:
            sys.exit(f"the stream ended {left} bytes early")
        left -= count


def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    print("port", listener.getsockname()[1], flush=True)
    while True:
        with listener.accept()[0] as peer:
            if peer.recv(1) == REQUESTS["download"]:
                send(peer)
            else:
                receive(peer)
                peer.sendall(b"!")


def measure(direction, host, port):
    with socket.create_connection((host, int(port))) as peer:
        start = time.monotonic()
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
