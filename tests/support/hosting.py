"""Git hosts on this machine, and copies of a team's ledger that share one."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ledger import Ledger
from tests.support.tools import LEDGER, git


class Host:
    """A bare repository, reached by its path."""

    def __init__(self, team):
        self.team = team
        self.path = team.folder / "the host" / "ledger.git"
        self.url = str(self.path)
        self.copies = []
        git(team.folder, "init", "--bare", self.path)

    def copy(self, actor):
        book = Ledger.clone(self.url, self.team.folder / f"copy-{len(self.copies)}", key=self.team.key(actor))
        self.copies.append(book)
        return book

    def head(self):
        return git(self.path, "rev-parse", "ledger")

    def reset(self, revision):
        git(self.path, "update-ref", "refs/heads/ledger", revision)

    def guard(self, *options):
        hook = self.path / "hooks/pre-receive"
        hook.write_text(f"#!/bin/sh\nexec '{LEDGER}' guard {' '.join(options)}\n")
        hook.chmod(0o755)

    def garbage(self, repository=None, merge=False):
        """A commit that adds no event, on top of the branch."""
        parents = ["-p", "ledger", *(["-p", "ledger~"] if merge else [])]
        return git(repository or self.path, "commit-tree", "ledger^{tree}", *parents, "-m", "garbage")

    def close(self):
        for book in self.copies:
            book.close()


class WebHost(Host):
    """The same through `git http-backend` on loopback, with a connection that can be made to fail."""

    def __init__(self, team):
        super().__init__(team)
        git(self.path, "config", "http.receivepack", "true")
        self.down = False
        self.drop = None  # "before", "during" or "after" the next push
        self.stays_down = False  # after that
        self.silent = False
        self.limit = None  # While it is set, requests whose path has its first item get its status and text.
        self.limited = 0  # The requests that it turned away
        self.most_limited = float("inf")
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Backend)
        self._server.host = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/ledger.git"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        super().close()
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        host, drop = self.server.host, None
        if host.silent:
            host.closing.wait()
        if host.down or host.silent:
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if host.limit and host.limit[0] in self.path and host.limited < host.most_limited:
            host.limited += 1
            self.wfile.write("HTTP/1.0 {1} No\r\nContent-Type: text/plain\r\n\r\n{2}\n".format(*host.limit).encode())
            return
        if self.path.endswith("/git-receive-pack") and host.drop:
            drop, host.drop, host.down = host.drop, None, host.stays_down
        if drop == "before":
            return
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(host.path.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        sent = body[: len(body) // 2] if drop == "during" else body
        done = subprocess.run(["git", "http-backend"], input=sent, env=os.environ | variables, capture_output=True)
        if drop is None:
            status = done.stdout[8:].partition(b"\r")[0] if done.stdout.startswith(b"Status: ") else b"200 OK"
            self.wfile.write(b"HTTP/1.0 %b\r\n%b" % (status, done.stdout))

    def do_POST(self):
        self.do_GET()
