"""Passes each connection to the next of the given loopback ports that takes it, and prints which."""

import asyncio
import contextlib
import itertools
import sys

PORTS = [int(port) for port in sys.argv[1:]]
TURNS = itertools.cycle(range(len(PORTS)))


async def pour(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def relay(reader, writer):
    first = next(TURNS)
    for index in (*range(first, len(PORTS)), *range(first)):
        try:
            back_reader, back_writer = await asyncio.open_connection("127.0.0.1", PORTS[index])
        except OSError:
            continue
        print("to", index, flush=True)
        await asyncio.gather(pour(reader, back_writer), pour(back_reader, writer))
        return
    writer.close()


async def main():
    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print("port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
