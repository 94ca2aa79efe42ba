"""The compose file, as Compose itself resolves it. No container is started."""

import json
import os
import shutil
import subprocess

import pytest

from tests.manual import ROOT


def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                return command
    return pytest.skip("This needs Docker Compose 2 or later.")


def environments(folder, settings):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    if settings:
        (folder / ".env").write_text(settings)
    command = [*compose(), "--profile", "cluster", "config", "--format", "json"]
    variables = {name: os.environ[name] for name in ("PATH", "HOME")}
    services = json.loads(subprocess.check_output(command, cwd=folder, env=variables))["services"]
    return services["server"]["environment"], services["worker"]["environment"]


def test_settings_in_the_env_file_reach_the_server(tmp_path):
    assert environments(tmp_path, "")[0]["FOLDWISE_DB"] == ""
    given = [
        "API_KEY=k",
        "MAX_UPLOAD_MB=5",
        "DB=/data/other.db",
        "PORT=9000",
        "WORKER_MEMORY_MB=900",
    ]
    server, worker = environments(tmp_path, "".join(f"FOLDWISE_{each}\n" for each in given))
    names = [f"FOLDWISE_{each.partition('=')[0]}" for each in given]
    assert [server[name] for name in names] == ["k", "5", "/data/other.db", "8000", "900"]
    assert worker == {"FOLDWISE_WORKER_MEMORY_MB": "900"}


def test_the_clusters_password_points_the_server_at_the_cluster(tmp_path):
    server, _ = environments(tmp_path, "CLUSTER_PASSWORD=p\n")
    assert (server["FOLDWISE_DASK"], server["PGPASSWORD"]) == ("tcp://scheduler:8786", "p")
    assert server["FOLDWISE_DB"].startswith("postgresql://")
