"""A TCP relay on loopback that counts the bytes of both directions, and can stop them."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import servers


class Relay:
    def __init__(self, listener: socket.socket, upstream: int) -> None:
        self.endpoint = servers.Server(listener.getsockname()[1]).endpoint
        self.moved = 0
        self.lets_new_ones_in = False  # Once it is full, as for the request that cleans up.
        self.full = threading.Event()
        self._allowance: int | None = None
        self._upstream = upstream
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def reset(self, allowance: int | None = None) -> None:
        """Counts from zero. Past `allowance`, it sets `full` and swallows all further bytes."""
        with self._lock:
            self.moved, self._allowance, self.full = 0, allowance, threading.Event()

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                full = (
                    threading.Event() if self.full.is_set() and self.lets_new_ones_in else self.full
                )
                threading.Thread(target=self._serve, args=(client, full), daemon=True).start()

    def _serve(self, client: socket.socket, full: threading.Event) -> None:
        with client, socket.create_connection(("127.0.0.1", self._upstream)) as server:
            replies = threading.Thread(target=self._pump, args=(server, client, full), daemon=True)
            replies.start()
            self._pump(client, server, full)
            replies.join()

    def _pump(self, source: socket.socket, target: socket.socket, full: threading.Event) -> None:
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                with self._lock:
                    if full.is_set():
                        continue
                    self.moved += len(data)
                    if (
                        self._allowance is not None
                        and self.moved >= self._allowance
                        and full is self.full
                    ):
                        full.set()
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def counting_relay(_folder: Path, upstream: servers.Server) -> Iterator[Relay]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        yield Relay(listener, upstream.port)
        listener.shutdown(socket.SHUT_RDWR)
