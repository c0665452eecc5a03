"""Starts or joins a Ray cluster, with none of the outside contacts that Ray makes by default."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

# Despite its name, on any system this makes loopback the node's address, and so the one that Ray listens on.
# Otherwise Ray finds its address by connecting a socket to a public name server.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def private_nodes() -> Iterator[None]:
    """Nodes started within stay on loopback, and ask for a token. Ray must not have been imported yet."""
    os.environ.update(
        LOOPBACK, RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)
    )
    # With the dashboard and usage statistics both off, Ray still starts the dashboard's process, which asks
    # three clouds' metadata services where it is. No setting prevents that.
    with patch("ray._private.node.Node.start_api_server"):
        yield


def confine_replica_port() -> None:
    """Ray Serve opens a port in each replica on all interfaces. This moves it to the node's own address."""
    import ray
    from ray._common.network_utils import build_address
    from ray.serve._private import replica

    add_port, address = replica.add_port_to_grpc_server, build_address(ray.util.get_node_ip_address(), 0)
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, address)


@contextmanager
def connected(address: str | None = None, metrics_port: int | None = None) -> Iterator[None]:
    """Joins the cluster at `address`, or else runs a local one. Ray must not have been imported yet."""
    if address and address.rpartition(":")[0] in ("127.0.0.1", "localhost"):
        os.environ.update(LOOPBACK)
    if address:
        import ray

        ray.init(address, logging_level="warning")
    else:
        with private_nodes():
            import ray

            ray.init(
                "local",
                include_dashboard=False,
                logging_level="warning",
                resources={"TPU": 0},  # Ray would ask Google's metadata service about any that it found.
                _metrics_export_port=metrics_port,
            )
    try:
        yield
    finally:
        ray.shutdown()
