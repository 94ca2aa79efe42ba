import re
from pathlib import Path

import pytest

from foldwise import web
from tests.server import ok, problem

STATIC = Path(web.__file__).with_name("static")


def test_the_index_comes_with_a_strict_policy(server):
    reply = server.http.get("/")
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy


def test_every_file_is_served_and_revalidated(server):
    for path in filter(Path.is_file, STATIC.rglob("*")):
        url = f"/static/{path.relative_to(STATIC).as_posix()}"
        reply = server.http.get(url)
        assert reply.content == path.read_bytes()
        again = server.http.get(url, headers={"If-None-Match": reply.headers["etag"]})
        assert again.status_code == 304
    assert server.http.get(url, headers={"If-None-Match": '"older"'}).status_code == 200


@pytest.mark.parametrize("path", ["nothing.js", "js", "%2e%2e/routes.py", "%00"])
def test_no_other_file_is_served(server, path):
    assert "no such file" in problem(server.http.get(f"/static/{path}"), 404)


def test_the_pages_are_no_part_of_the_api(server):
    paths = ok(server.http.get("/openapi.json"))["paths"]
    assert not [path for path in paths if path == "/" or path.startswith("/static")]


def test_every_module_is_imported_and_every_import_is_used():
    modules = {path.resolve(): path.read_text() for path in STATIC.rglob("*.js")}
    imported = {(STATIC / "js/main.js").resolve()}
    for path, source in modules.items():
        for names, target in re.findall(r'import \{([^}]*)\} from "(.*)"', source):
            imported.add((path.parent / target).resolve())
            for name in re.findall(r"\w+", names):
                assert len(re.findall(rf"(?<![\w/-]){name}\b", source)) > 1, (path.name, name)
    assert imported == set(modules)
