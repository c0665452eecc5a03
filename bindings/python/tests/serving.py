"""Runs `tenon serve` and Ray nodes on loopback, with waits that suit a slow machine."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil
from tritonclient import http
from tritonclient.utils import np_to_triton_dtype

PATIENCE = 600
SLOW_MACHINE = {
    "RAY_agent_register_timeout_ms": f"{PATIENCE}000",
    "RAY_gcs_server_request_timeout_seconds": f"{PATIENCE}",
    "RAY_health_check_failure_threshold": "100",
    "RAY_raylet_start_wait_time_s": f"{PATIENCE}",
    "RAY_worker_register_timeout_seconds": f"{PATIENCE}",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_worker_niceness": "0",
    "RAY_metrics_report_interval_ms": "2000",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": f"{PATIENCE}",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": f"{PATIENCE}",
}


def eventually(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return result


def free_port() -> int:
    """Below the ports that the system hands out, of which Ray takes many."""
    for port in range(20000 + os.getpid() % 10000, 32000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def fetch(port: int, path: str, body: bytes | None = None, headers: Any = None) -> tuple[int, bytes]:
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def triton_inputs(arrays: dict[str, Any], is_binary: bool = True) -> list[Any]:
    return [
        http.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array, is_binary
        )
        for name, array in arrays.items()
    ]


@dataclass
class Server:
    folder: Path
    port: int
    process: subprocess.Popen[bytes]

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def client(self) -> Any:
        return http.InferenceServerClient(
            f"127.0.0.1:{self.port}", connection_timeout=PATIENCE, network_timeout=PATIENCE
        )

    def snapshots(self, model: str) -> Any:
        """Of whichever replica answers, if one does."""
        status, body = fetch(self.port, f"/v2/models/{model}/snapshots")
        return json.loads(body) if status == 200 else None


@contextmanager
def ray_environment(**variables: str) -> Iterator[None]:
    # pytest's folders are too deep for the names of Ray's sockets.
    with (
        TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
        patch.dict(os.environ, SLOW_MACHINE, RAY_TMPDIR=folder, **variables),
    ):
        yield


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Asks it to end afterwards, and then ends whatever it has left behind."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            process.kill()
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[Server]:
    port = free_port()
    command = sys.executable, "-m", "tenon", "serve", str(folder), "--port", str(port), *options
    with (folder / "log").open("w") as log, running(*command, stdout=log, stderr=log) as process:
        server = Server(folder, port, process)
        try:
            eventually(lambda: process.poll() is not None or "\nserving " in server.log())
            assert process.poll() is None
            yield server
        finally:
            print(server.log())


@contextmanager
def two_nodes() -> Iterator[str]:
    """The address of a cluster of two nodes with a core each, whose token is put in the environment."""
    with (
        ray_environment(),
        running(sys.executable, __file__, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdin and process.stdout
        address, token = json.loads(next(line for line in process.stdout if line.startswith(b'["')))
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token)
        yield address


def run_two_nodes() -> None:
    from tenon.serve.cluster import private_nodes

    with private_nodes():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        node = {"resources": {"TPU": 0}, "dashboard_agent_listen_port": 0, "wait": False}
        cluster.add_node(include_dashboard=False, no_monitor=True, **node)
        cluster.add_node(**node)
        cluster.wait_for_nodes(PATIENCE)
    print(json.dumps([cluster.address, os.environ["RAY_AUTH_TOKEN"]]), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    run_two_nodes()
