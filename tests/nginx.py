"""A real nginx on loopback, in front of a test's server."""

import socket
import ssl
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2

from tests.databases import free_port
from tests.manual import blocks
from tests.programs import program
from tests.server import eventually

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def nginx(folder, port, servers):
    """Runs these `server` blocks, which listen on `port`."""
    paths = "".join(f"{name}_temp_path {folder / name};" for name in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'nginx.pid'}; events {{}}\n"
        f"http {{ access_log off; {paths}\n{servers} }}"
    )
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]

    def listening():
        assert process.poll() is None, "nginx exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            eventually(listening)
            yield
        finally:
            process.terminate()


@contextmanager
def documented_proxy(folder, server):
    """The manual's recipe, with only its addresses and certificate changed."""
    certificate, key, port = folder / "foldwise.crt", folder / "foldwise.key", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    [recipe] = blocks("docs/deployment.md", "nginx")
    recipe = recipe.replace("listen 443", f"listen 127.0.0.1:{port}")
    recipe = recipe.replace("/etc/ssl", str(folder)).replace("http://127.0.0.1:8000", server.url)
    url, trust = (
        f"https://127.0.0.1:{port}/foldwise",
        ssl.create_default_context(cafile=certificate),
    )
    options = {"headers": server.http.headers, "verify": trust, "timeout": 320, "trust_env": False}
    with nginx(folder, port, recipe), httpx2.Client(base_url=url, **options) as http:
        yield SimpleNamespace(url=url, http=http)
