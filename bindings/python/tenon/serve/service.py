"""Deploys the replicas on the connected cluster. Ray places, restarts and scales them."""

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from tenon import Error
from tenon.serve.folder import File
from tenon.serve.replica import Replica
from tenon.serve.rollout import Rollout
from tenon.serve.settings import Settings
from tenon.serve.store import Store

APPLICATION = "tenon"
POLL_SECONDS = 1
LOGGING = {"log_level": "WARNING", "enable_access_log": False}
# By default the proxy fills the queues of its own node's replicas, which would refuse while others idle.
SPREAD = {"runtime_env": {"env_vars": {"RAY_SERVE_PROXY_PREFER_LOCAL_NODE_ROUTING": "0"}}}


def _placement(options: Namespace) -> tuple[int, int, int]:
    """The number of replicas, and the cores and GPUs of each."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    has_gpus = any(node.get("GPU") for node in nodes)
    gpus = int(has_gpus if options.backend is None else options.backend != "cpu")
    cores: int = options.cores or (1 if gpus else int(min((node["CPU"] for node in nodes), default=1)))
    room = sum(int(min(node["CPU"] // cores, node.get("GPU", 0) if gpus else node["CPU"])) for node in nodes)
    replicas: int = options.replicas or (1 if options.max_replicas else room)
    # An existing cluster may grow to fit what is asked of it.
    if not replicas or (replicas > room and not options.address):
        raise Error(f"the cluster has room for {room} replicas of {cores} cores and {gpus} GPUs each")
    if options.max_replicas and options.max_replicas < replicas:
        raise Error("--max-replicas is less than --replicas")
    return replicas, cores, gpus


def _application(store: Any, names: list[str], options: Namespace) -> Any:
    replicas, cores, gpus = _placement(options)
    settings = Settings(
        backend=options.backend,
        precision=options.precision,
        refittable=options.refittable,
        threads=cores,
        batchable=frozenset(options.batchable),
        max_batch=options.max_batch,
        max_queue=options.max_queue,
        max_request_bytes=options.max_request_mib << 20,
    )
    count: dict[str, Any] = {"num_replicas": replicas}
    if options.max_replicas:
        bounds = {"min_replicas": replicas, "max_replicas": options.max_replicas}
        count = {"autoscaling_config": bounds | {"target_ongoing_requests": max(1, options.max_queue // 8)}}
    deployment = serve.deployment(
        Replica,
        ray_actor_options={"num_cpus": cores, "num_gpus": gpus},
        # More than the models' queues and batches hold, so that those refuse first and health checks pass.
        max_ongoing_requests=len(names) * (options.max_queue + options.max_batch) + 16,
        max_queued_requests=options.max_queue,
        max_constructor_retry_count=1,
        health_check_period_s=2,
        logging_config=LOGGING,
        **count,
    )
    return deployment.bind(store, names, settings)


def _deploy(application: Any, options: Namespace) -> Any:
    try:
        http = {"host": options.host, "port": options.port}
        serve.start(
            proxy_location="HeadOnly", http_options=http, logging_config=LOGGING, controller_options=SPREAD
        )
        # Where Serve runs already it keeps its address, which may be more public than the one asked for.
        actual = serve.context._get_global_client().http_config
        if (actual.host, actual.port) != (options.host, options.port):
            raise Error(
                f"Ray Serve already listens on {actual.host}:{actual.port}; say so in --host and --port"
            )
        return serve.run(application, name=APPLICATION, route_prefix="/v2")
    except (RuntimeError, RayError, RayServeException) as error:
        # Ray's message may be a whole traceback. It has already logged why a replica did not start.
        raise Error(f"cannot serve: {str(error).strip().splitlines()[-1]}", "runtime_error") from None


def serve_forever(models: dict[str, Path], options: Namespace) -> None:
    # Beside this process, the store outlives any other node.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    files = {name: File.read(path) for name, path in models.items()}
    # Every replica keeps one call open for each model.
    actor = ray.remote(Store).options(num_cpus=0, scheduling_strategy=here, max_concurrency=100_000)
    store = actor.remote(files)
    del files
    rollout = Rollout(options.folder, list(models), store)
    application = _application(store, list(models), options)
    was_serve_running = bool(serve.status().proxies)
    try:
        replicas = _deploy(application, options)
        for node in filter(lambda node: node["Alive"], ray.nodes()):
            print(f"metrics at http://{node['NodeManagerAddress']}:{node['MetricsExportPort']}/metrics")
        print(f"serving {', '.join(models)} at http://{options.host}:{options.port}", flush=True)
        while True:
            time.sleep(POLL_SECONDS)
            rollout.poll(replicas)
    finally:
        if was_serve_running or set(serve.status().applications) - {APPLICATION}:
            serve.delete(APPLICATION)
        else:
            serve.shutdown()
