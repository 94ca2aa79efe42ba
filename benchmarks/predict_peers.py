"""Other ways to serve the same pipelines, each in its own environment under .peers/."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx2
import psutil

from benchmarks.predict_models import Model
from tests.server import eventually

HERE = Path(__file__).parent
APPS = HERE / "predict_apps"
HOST = "127.0.0.1"
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "BENTOML_DO_NOT_TRACK": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
    "PYTHONWARNINGS": "ignore",
}


@dataclass(frozen=True)
class Dialect:
    """How a server is asked, and how its labels are read."""

    path: str = "/{name}"
    body: Callable[[list[dict]], Any] = lambda rows: {"rows": rows}
    labels: Callable[[Any], list] = lambda reply: reply["predictions"]


@dataclass(frozen=True)
class Peer:
    """`command` is formatted with the host, the port and, for one model a server, its name."""

    environment: str
    command: str
    ready: str
    dialect: Dialect
    script: str | None = None
    configure: Callable[[Path, list[Model], int], None] | None = None

    @property
    def one_model(self) -> bool:
        return "{name}" in self.command

    def prepare(self, folder: Path) -> None:
        """Build the environment if need be, and turn the pipelines into what this peer loads."""
        python = install(self.environment) / "python"
        if self.script:
            print(f"\nConverting the pipelines for {self.environment}", flush=True)
            failed = self._start([str(python), str(APPS / self.script)], folder).wait()
            assert not failed, (folder / "peer.log").read_text()[-3000:]

    @contextmanager
    def serve(self, folder: Path, models: list[Model]) -> Iterator[tuple[str, int]]:
        """The URL and the process id of a running server."""
        port = free_port()
        if self.configure:
            self.configure(folder, models, port)
        words = self.command.format(host=HOST, port=port, name=models[0].name).split()
        process, url = self._start(words, folder), f"http://{HOST}:{port}"

        def is_ready() -> bool:
            assert process.poll() is None, (folder / "peer.log").read_text()[-3000:]
            with suppress(httpx2.TransportError):
                return http.get(url + self.ready).is_success
            return False

        try:
            with httpx2.Client(trust_env=False) as http:
                eventually(is_ready, 600)
            yield url, process.pid
        finally:
            # Not by process group: BentoML's workers start sessions of their own.
            family = psutil.Process(process.pid).children(recursive=True)
            for member in (process, *family):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()

    def _start(self, words: list[str], folder: Path) -> subprocess.Popen:
        programs = install(self.environment)
        variables = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(APPS),
            "BENTOML_HOME": str(folder / "bentoml"),
        }
        with (folder / "peer.log").open("a") as log:
            return subprocess.Popen(
                words,
                cwd=folder,
                env=os.environ | QUIET | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def install(name: str) -> Path:
    """The programs of a peer's environment, which has our own releases of what a pickle needs."""
    home, listed = HERE.parent / ".peers" / name, HERE / f"requirements-{name}.txt"
    pins = [f"{each}=={version(each)}" for each in ("scikit-learn", "numpy", "scipy", "pandas")]
    stamp, wanted = home / "installed.txt", "\n".join([*pins, listed.read_text()])
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {name} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        pip = [home / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "-r", listed, *pins], check=True)
        stamp.write_text(wanted)
    return home / "bin"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def as_tensors(rows: list[dict]) -> dict:
    inputs = [
        {"name": name, "shape": [len(rows), 1], "data": [row[name] for row in rows]}
        | (
            {"datatype": "BYTES", "parameters": {"content_type": "str"}}
            if isinstance(first, str)
            else {"datatype": "FP64"}
        )
        for name, first in rows[0].items()
    ]
    return {"parameters": {"content_type": "pd"}, "inputs": inputs}


def configure_mlserver(folder: Path, models: list[Model], port: int) -> None:
    """The settings with which it was quickest."""
    server = {"host": HOST, "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    files = {"settings.json": server | {"debug": False, "metrics_endpoint": None}}
    for model in models:
        files[f"{model.name}/model-settings.json"] = {
            "name": model.name,
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": str(folder / f"{model.name}.joblib")},
            "max_batch_size": 16,
            "max_batch_time": 0.002,
        }
    for name, content in files.items():
        (path := folder / "mlserver" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))


UVICORN = "uvicorn --host {host} --port {port} --no-access-log"
PEERS = {
    "onnx": Peer("onnx", f"{UVICORN} onnx_app:app", "/openapi.json", Dialect(), "onnx_app.py"),
    "mlserver": Peer(
        "mlserver",
        "mlserver start mlserver",
        "/v2/health/ready",
        Dialect("/v2/models/{name}/infer", as_tensors, lambda r: r["outputs"][0]["data"]),
        configure=configure_mlserver,
    ),
    "bentoml": Peer(
        "bentoml",
        "bentoml serve bento_app:Models --host {host} --port {port}",
        "/readyz",
        Dialect(labels=list),
    ),
    "mlflow": Peer(
        "mlflow",
        "mlflow models serve -m mlflow-{name} --env-manager local --host {host} --port {port}",
        "/ping",
        Dialect("/invocations", lambda rows: {"dataframe_records": rows}),
        "mlflow_save.py",
    ),
    "tutorial": Peer("onnx", f"{UVICORN} tutorial_app:app", "/openapi.json", Dialect()),
}
