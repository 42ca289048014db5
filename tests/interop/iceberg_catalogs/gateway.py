"""A proxy before the real REST catalog, which adds what that lacks: logins, TLS, a prefix, vended keys and faults."""

import http.client
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PREFIX = "ws/main"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gate = self.server
        gate.requests.append((self.command, self.path))
        fault = gate.fault(self.command, self.path)
        if fault == "delay":
            time.sleep(0.05)
        if fault == "drop before":
            self.close_connection = True
            return
        status, reply = (503, b"") if fault == "503 before" else self.answer(body)
        if fault == "repeat":
            status, reply = self.answer(body)
        if fault == "drop after":
            self.close_connection = True
            return
        if fault == "500 after":
            status, reply = 500, b""
        if fault == "truncate":
            reply = reply[: len(reply) // 2]
        head = (
            f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {len(reply)}\r\n\r\n"
        )
        self.wfile.write(head.encode() + reply)

    do_POST = do_GET

    def answer(self, body):
        gate = self.server
        if self.path == "/v1/oauth/tokens":
            form = dict(parse_qsl(body.decode()))
            if form != gate.login:
                return 401, json.dumps({"error": "invalid_client", "error_description": str(form)}).encode()
            gate.token = f"granted-{len(gate.requests)}"
            return 200, json.dumps({"access_token": gate.token, "expires_in": 3600}).encode()
        given = self.headers.get("Authorization")
        if gate.token and given != f"Bearer {gate.token}":
            return 401, json.dumps({"error": {"message": f"no entry for {given}"}}).encode()
        if urlsplit(self.path).path == "/v1/config":
            return 200, json.dumps(
                {"defaults": {"prefix": "wrong"}, "overrides": {"prefix": PREFIX}}
            ).encode()
        assert self.path.startswith(f"/v1/{PREFIX}/")
        upstream = http.client.HTTPConnection(gate.upstream)
        upstream.request(self.command, self.path.replace(f"/{PREFIX}", "", 1), body or None)
        response = upstream.getresponse()
        reply = response.read()
        upstream.close()
        wants_keys = self.headers.get("X-Iceberg-Access-Delegation") == "vended-credentials"
        if self.command == "GET" and response.status == 200 and wants_keys:
            reply = json.dumps(json.loads(reply) | gate.vend()).encode()
        return response.status, reply


@contextmanager
def gateway(url, certificate=None):
    gate = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    gate.upstream = urlsplit(url).netloc
    gate.requests, gate.token, gate.login = [], None, None
    gate.fault, gate.vend = lambda method, path: None, dict
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate)
        gate.socket = context.wrap_socket(gate.socket, server_side=True)
    gate.uri = f"iceberg+http{'s' if certificate else ''}://127.0.0.1:{gate.server_port}"
    thread = threading.Thread(target=gate.serve_forever, args=(0.05,))
    thread.start()
    try:
        yield gate
    finally:
        gate.shutdown()
        thread.join()
        gate.server_close()
