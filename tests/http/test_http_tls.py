"""Certificates are verified, seen through the command."""

import http.server
import ssl
import subprocess
import threading

import pytest

from support.commands import run


def certificate(folder, name, subject):
    key, pem = folder / f"{name}.key", folder / f"{name}.pem"
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"),
        *("-keyout", key, "-out", pem, "-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}"),
    )
    return pem, key


@pytest.mark.parametrize(
    ("subject", "trusted", "accepted"),
    [
        ("IP:127.0.0.1", "server", True),
        ("IP:127.0.0.1", None, False),
        ("IP:127.0.0.1", "other", False),
        ("DNS:elsewhere.invalid", "server", False),
    ],
)
def test_a_token_goes_only_to_a_verified_server(command, tmp_path, subject, trusted, accepted):
    tokens = []

    class Refuse(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            self.send_error(403)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(tmp_path, "server", subject))
    certificate(tmp_path, "other", subject)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refuse) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        words = [command, "read", "db.t", f"--catalog=paimon+https://127.0.0.1:{server.server_port}"]
        words += [
            "--option=token=secret",
            *([f"--option=http.ca-file={tmp_path / trusted}.pem"] if trusted else []),
        ]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        server.shutdown()
    assert done.returncode == 1
    assert tokens == (["Bearer secret"] if accepted else [])
    assert ("answered 403" if accepted else "certificate is not trusted") in done.stderr
    assert "secret" not in done.stderr
