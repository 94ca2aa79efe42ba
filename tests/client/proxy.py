"""A loopback proxy that loses the replies it is told to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """`faults[method]` lists what befalls the next such requests.

    "drop" passes one on and hangs up without its reply; a status answers in the server's place.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = {}
        self.seen = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.command, self.path.partition("?")[0]))
        faults = self.server.faults.get(self.command)
        fault = faults.pop(0) if faults else None
        if isinstance(fault, int):
            self.answer(fault, b"<html>The proxy's own page</html>")
            return
        headers = dict(self.headers)
        reply = self.server.upstream.request(self.command, self.path, content=body, headers=headers)
        if fault != "drop":
            self.answer(reply.status_code, reply.content)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
