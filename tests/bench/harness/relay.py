"""A TCP relay to the API server that notes when it passes bytes to its client."""

import contextlib
import socket
import threading
import time


class Relay:
    def __init__(self, server_port: int) -> None:
        self.delivered_s: list[float] = []
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                for route in ((client, server, []), (server, client, self.delivered_s)):
                    threading.Thread(target=_pump, args=route, daemon=True).start()


def _pump(source: socket.socket, sink: socket.socket, sent_s: list[float]) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sent_s.append(time.monotonic())
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
