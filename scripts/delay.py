"""A TCP relay on loopback that delays what clients send, so that time tells the number of round trips."""

import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def forward(source: socket.socket, target: socket.socket, seconds: float) -> None:
    """Reading goes on while a piece waits, so pipelined requests share one delay."""
    pieces = queue.SimpleQueue[tuple[float, bytes]]()

    def read() -> None:
        with suppress(OSError):
            while piece := source.recv(1 << 16):
                pieces.put((time.monotonic() + seconds, piece))
        pieces.put((0, b""))

    def write() -> None:
        with suppress(OSError):
            while (next_piece := pieces.get())[1]:
                time.sleep(max(0, next_piece[0] - time.monotonic()))
                target.sendall(next_piece[1])
            target.shutdown(socket.SHUT_RDWR)

    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for work in (read, write):
        threading.Thread(target=work, daemon=True).start()


@contextmanager
def delayed(port: int, seconds: float) -> Iterator[int]:
    """Gives the port that leads to `port`."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                forward(client, server, seconds)
                forward(server, client, 0)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
