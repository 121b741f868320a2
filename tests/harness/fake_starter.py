"""A stand-in for the starter's chirp server, for unit tests."""

import re
import socket
import threading


class FakeStarter:
    """`reply(words)` gives the bytes to answer with, or None to close the connection."""

    def __init__(self, folder, reply=lambda words: b"0\n"):
        self.reply = reply
        self.requests = []
        self.connections = 0
        self._server = socket.create_server(("127.0.0.1", 0))
        self.config = str(folder / "chirp.config")
        (folder / "chirp.config").write_text(f"127.0.0.1 {self._server.getsockname()[1]} secret\n")
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            connection, _ = self._server.accept()
            self.connections += 1
            with connection, connection.makefile("rb") as lines:
                try:
                    for line in lines:
                        words = [re.sub(rb"\\(.)", rb"\1", word) for word in re.findall(rb"(?:\\.|\S)+", line)]
                        self.requests.append(words)
                        if (reply := self.reply(words)) is None:
                            break
                        connection.sendall(reply)
                except OSError:
                    pass

    def take_updates(self):
        """{(command, name): value} since the last call."""
        requests, self.requests = self.requests, []
        return {
            (words[0].decode(), words[1].decode()): words[2].decode() for words in requests if words[0] != b"cookie"
        }
