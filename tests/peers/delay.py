"""A proxy on loopback that holds back each HTTP request, as a distant server would.

usage: python delay.py HOST PORT UPSTREAM_PORT SECONDS. It prints the time and the first line of each request.
"""

import os
import re
import socket
import sys
import time
from contextlib import suppress
from threading import Thread

REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /\S*(?= HTTP/1\.1\r\n)")


def relay(source: socket.socket, sink: socket.socket, seconds: float | None = None) -> None:
    space = memoryview(bytearray(1 << 18))
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while size := source.recv_into(space):
            # A client waits for each answer, so a request begins a read.
            if seconds is not None and (request := REQUEST.match(space[:size])):
                os.write(1, b"%.4f %s\n" % (time.monotonic(), request[0]))
                time.sleep(seconds)
            sink.sendall(space[:size])
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def serve(client: socket.socket, upstream: tuple[str, int], seconds: float) -> None:
    with client, socket.create_connection(upstream) as server:
        answers = Thread(target=relay, args=(server, client))
        answers.start()
        relay(client, server, seconds)
        answers.join()


def main(host: str, port: str, upstream_port: str, seconds: str) -> None:
    with socket.create_server((host, int(port)), backlog=512) as listener:
        while True:
            client, _ = listener.accept()
            Thread(target=serve, args=(client, (host, int(upstream_port)), float(seconds))).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
