"""A TCP proxy in front of PostgreSQL that can be down, slow or silent, or cut a connection around a commit."""

import select
import socket
import threading
import time
from contextlib import suppress

COMMIT = b"call sayso.commit("
READY_FOR_QUERY = b"Z\0\0\0\x05"


class Cut:
    """Cuts one connection, `before` a commit reaches the server or `after` the server has answered it."""

    def __init__(self, when):
        self.when, self.done = when, threading.Event()


class Proxy:
    """`mode` is `up`, `down`, `slow` or `silent`."""

    def __init__(self, server):
        self.server, self.mode, self.delay_seconds = server, "up", 4
        self.cuts, self.threads = [], []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.mode = "down"
        self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        self.listener.close()
        for thread in self.threads:
            thread.join()

    def cut_next_commit(self, when):
        """Returns an event that is set once it has."""
        self.cuts.append(cut := Cut(when))
        return cut.done

    def accept(self):
        with suppress(OSError):
            while True:
                thread = threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True)
                self.threads = [*filter(threading.Thread.is_alive, self.threads), thread]
                thread.start()

    def serve(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.relay(client, server)

    def relay(self, client, server):
        has_dropped = False
        while self.mode != "down":
            for source in select.select([client, server], [], [], 0.05)[0]:
                data = source.recv(1 << 16)
                # A stream with a hole in it stays dead, and the server never learns that its client has gone.
                has_dropped |= self.mode == "silent"
                if has_dropped and not data:
                    return self.linger()
                if not data or self.mode == "down":
                    return None
                if has_dropped:
                    continue
                if source is client and COMMIT in data and (cut := self.take_cut()):
                    return self.cut(cut, data, client, server)
                due = time.monotonic() + self.delay_seconds
                while self.mode == "slow" and time.monotonic() < due:
                    time.sleep(0.02)
                (server if source is client else client).sendall(data)
        return None

    def linger(self):
        while self.mode == "silent":
            time.sleep(0.05)

    def take_cut(self):
        with suppress(IndexError):
            return self.cuts.pop()

    def cut(self, cut, commit, client, server):
        try:
            if cut.when == "after":
                server.sendall(commit)
                self.finish_commit(client, server)
        finally:
            cut.done.set()

    def finish_commit(self, client, server):
        """Passes on the rest of a large commit, and keeps its answer back."""
        while self.mode != "down":
            for source in select.select([client, server], [], [], 0.05)[0]:
                data = source.recv(1 << 16)
                if not data or (source is server and data[-6:-1] == READY_FOR_QUERY):
                    return
                if source is client:
                    server.sendall(data)
