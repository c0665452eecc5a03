"""`tenon serve` on loopback, through NVIDIA's client."""

import ipaddress
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import onnxruntime
import psutil
import pytest
import tenon
from huggingface_hub import hf_hub_download
from networks import W, X, Y, scale_and_rectify
from serving import PATIENCE, Server, eventually, fetch, ray_environment, serving, triton_inputs, two_nodes
from tokenizers import Tokenizer
from tritonclient import http
from tritonclient.utils import InferenceServerException


@pytest.fixture(scope="module")
def address() -> Iterator[str]:
    with two_nodes() as address:
        yield address


@pytest.fixture(scope="class")
def server(address: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    folder = tmp_path_factory.mktemp("models")
    (folder / "weights").mkdir()
    scale_and_rectify().save_onnx(folder / "plain.onnx")
    profile = tenon.Profile({"x": ((1, 3), (4, 3), (8, 3))})
    engine = tenon.build(scale_and_rectify(), backend="cpu", profiles=[profile], refittable=True)
    engine.save(folder / "scale.tenon")
    with serving(folder, "--address", address, "--batchable", "scale", "--max-request-mib", "1") as server:
        yield server


@contextmanager
def load(server: Server, weights: list[Any]) -> Iterator[list[int | None]]:
    """Clients that check every answer. Lists which of `weights` gave each, or None for an error."""
    results: list[int | None] = []
    stop = Event()

    def ask(seed: int) -> None:
        random = np.random.default_rng(seed)
        with server.client() as client:
            while not stop.wait(0.05):
                x = random.integers(1, 100, (random.integers(1, 4), 3)).astype(np.float32)
                try:
                    y = client.infer("scale", triton_inputs({"x": x})).as_numpy("y")
                except (InferenceServerException, OSError):
                    results.append(None)
                else:
                    results.append([np.array_equal(y, np.maximum(x * w, 0)) for w in weights].index(True))

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask, seed) for seed in range(4)]
        try:
            eventually(lambda: len(results) > 10 or any(each.done() for each in clients))
            yield results
        finally:
            stop.set()
            for each in clients:
                each.result()


def both_replicas(server: Server, **wanted: Any) -> dict[int, Any]:
    """Their snapshots by process, once those have the wanted fields."""
    seen: dict[int, Any] = {}

    def are_both_seen() -> bool:
        if (found := server.snapshots("scale")) and wanted.items() <= found.items():
            seen[found["process"]] = found
        return len(seen) == 2

    eventually(are_both_seen)
    return seen


def publish(server: Server, w: Any) -> None:
    np.savez(server.folder / "next.npz", w=w)
    (server.folder / "next.npz").rename(server.folder / "weights/scale.npz")


def is_alive(process: Any) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def test_a_local_cluster_keeps_to_loopback_and_ends_with_the_command(tmp_path: Path) -> None:
    scale_and_rectify().save_onnx(tmp_path / "plain.onnx")
    # A web request for any other host would come to this proxy instead.
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        with ray_environment(**proxies), serving(tmp_path) as server:
            with server.client() as client:
                np.testing.assert_array_equal(client.infer("plain", triton_inputs({"x": X})).as_numpy("y"), Y)
            family = psutil.Process(server.process.pid).children(recursive=True)
            hosts = set()
            for process in [psutil.Process(server.process.pid), *family]:
                with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                    hosts |= {each.laddr.ip.removeprefix("::ffff:") for each in process.connections()}
            assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts
            server.process.terminate()
            assert server.process.wait(PATIENCE) == 0
            eventually(lambda: not any(map(is_alive, family)))
        assert not select.select([proxy], [], [], 0)[0]


class TestOnTwoNodes:
    def test_metadata_and_health(self, server: Server) -> None:
        with server.client() as client:
            assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("plain")
            assert not client.is_model_ready("absent") and not client.is_model_ready("plain", "2")
            assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
            metadata = client.get_model_metadata("scale", "1")
        assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]
        assert metadata["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [-1, 3]}]

    @pytest.mark.parametrize("is_binary", [True, False])
    @pytest.mark.parametrize("model", ["plain", "scale"])
    def test_answers(self, server: Server, model: str, is_binary: bool) -> None:
        outputs = [http.InferRequestedOutput("y", is_binary)]
        with server.client() as client:
            result = client.infer(model, triton_inputs({"x": X}, is_binary), outputs=outputs, request_id="7")
        np.testing.assert_array_equal(result.as_numpy("y"), Y, strict=True)
        assert result.get_response()["id"] == "7"
        assert ("data" in result.get_output("y")) != is_binary

    def test_bad_requests_are_refused_and_harm_no_other(self, server: Server) -> None:
        cases = [
            ("absent", X, "404", "no model 'absent'"),
            ("scale", X.astype(np.int32), "400", "takes FP32"),
            ("scale", np.ones((9, 3), np.float32), "400", r"takes \[1, 3\] to \[8, 3\]"),
            ("plain", np.ones((100_000, 3), np.float32), "413", "max-request-mib"),
        ]
        with load(server, [W]) as results, server.client() as client:
            for model, x, status, cause in cases:
                with pytest.raises(InferenceServerException, match=cause) as error:
                    client.infer(model, triton_inputs({"x": x}))
                assert error.value.status() == status
            status_code, body = fetch(server.port, "/v2/models/scale/infer", b"{")
            assert status_code == 400 and "not JSON" in json.loads(body)["error"]
        assert set(results) == {0}

    def test_each_node_has_a_replica_with_snapshots(self, server: Server) -> None:
        first, second = both_replicas(server).values()
        assert first["node"] != second["node"]
        assert first["bindings"][0]["profile_max_shape"] == [8, 3]
        assert first["refitter"]["all_named_weights"] == ["w"]
        assert first["context"]["runtime_diagnostics"] and "address_value" not in json.dumps(first)

    def test_metrics(self, server: Server) -> None:
        ports = [int(port) for port in re.findall(r":(\d+)/metrics", server.log())]
        assert len(ports) == 2

        def is_counted() -> bool:
            fetch(server.port, "/v2/models/plain/infer", b"{")
            text = b"".join(fetch(port, "/metrics")[1] for port in ports)
            return bool(re.search(rb'ray_tenon_requests_total\{.*model="plain".*status="400"', text))

        eventually(is_counted)

    def test_new_weights_drop_no_request_and_outlive_a_killed_replica(self, server: Server) -> None:
        with load(server, [W, W + 2]) as results:
            publish(server, np.full(3, np.nan, np.float32))
            eventually(lambda: "keeping the current weights" in server.log())
            assert set(results) == {0}
            publish(server, W + 2)
            digest = eventually(lambda: re.search(r"rolling out weights (\w+)", server.log()))[1]
            victim, survivor = both_replicas(server, weights=digest)
        assert None not in results

        with load(server, [W + 2]):
            os.kill(victim, signal.SIGKILL)
            eventually(lambda: (it := server.snapshots("scale")) and it["process"] not in (victim, survivor))
        with load(server, [W + 2]) as results:
            assert victim not in both_replicas(server, weights=digest)
        assert set(results) == {0}


def test_the_ray_data_example(address: str, tmp_path: Path) -> None:
    lines = ["A cat is asleep on the sofa.", "The bakery opens at seven.", "It rains."]
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    example = Path(__file__).parents[3] / "examples/embed_dataset.py"
    command = sys.executable, example, tmp_path / "lines.txt", tmp_path / "out", "--address", address
    subprocess.run(command, check=True, timeout=PATIENCE)

    import pyarrow.parquet

    rows = pyarrow.parquet.read_table(tmp_path / "out").to_pylist()
    assert sorted(row["text"] for row in rows) == sorted(lines)
    model = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    for row in rows:
        ids = np.array([tokenizer.encode(row["text"]).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        total = session.run(None, inputs)[0][0].sum(axis=0)
        np.testing.assert_allclose(row["embedding"], total / np.linalg.norm(total), atol=1e-4)
