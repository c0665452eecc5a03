"""A Ray Serve replica: every model of the folder on one GPU or one set of cores, behind the HTTP routes."""

import asyncio
import os
import time
from http import HTTPStatus
from typing import Any

import ray
import tenon
from ray.util.metrics import Counter, Histogram
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from tenon.serve import protocol
from tenon.serve.batcher import Batcher
from tenon.serve.cluster import confine_replica_port
from tenon.serve.folder import File, digest_of
from tenon.serve.model import Model, open_engine
from tenon.serve.refusal import Refusal
from tenon.serve.settings import Settings

SECONDS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
CLIENT_FAULTS = ("invalid_argument", "not_supported")


class Replica:
    def __init__(self, store: Any, names: list[str], settings: Settings) -> None:
        confine_replica_port()
        self._store = store
        self._settings = settings
        self._batchers: dict[str, Batcher] = {}
        self._metadata: dict[str, Any] = {}
        self._followers: list[asyncio.Task[None]] = []
        for name in names:
            self._open(name)
        self._requests = Counter("tenon_requests", "Inference requests", ("model", "status"))
        self._seconds = Histogram("tenon_request_seconds", "Time in the replica", SECONDS, ("model",))
        self._batched = Histogram(
            "tenon_batched_requests", "Requests in each request's batch", [1, 2, 4, 8, 16, 32, 64], ("model",)
        )

    def _open(self, name: str) -> None:
        file, weights = ray.get(self._store.model.remote(name))
        try:
            model = Model(name, open_engine(file, self._settings), self._settings)
            model.refit(weights)
            self._metadata[name] = protocol.metadata_of(model)
        except tenon.Error as error:
            raise tenon.Error(f"{file.name}: {error}", error.status) from None
        self._batchers[name] = Batcher(model, self._settings.max_queue)
        self._followers.append(asyncio.create_task(self._follow_weights(name, digest_of(weights))))

    async def _follow_weights(self, name: str, digest: str | None) -> None:
        while True:
            weights = await self._store.next_weights.remote(name, digest)
            if cause := await self.refit(name, weights):
                raise tenon.Error(cause)
            digest = digest_of(weights)

    async def refit(self, name: str, weights: File | None) -> str | None:
        """Gives the cause if the weights are refused, which leaves the engine as it was."""
        batcher = self._batchers[name]
        try:
            await batcher.between_batches(lambda: batcher.model.refit(weights))
        except tenon.Error as error:
            return str(error)
        return None

    async def check_health(self) -> None:
        """Has Ray replace a replica that no longer follows the weights."""
        for follower in self._followers:
            if follower.done():
                follower.result()

    async def __call__(self, request: Request) -> Response:
        try:
            return await self._route(request)
        except Refusal as refusal:
            return JSONResponse({"error": str(refusal)}, refusal.status)

    async def _route(self, request: Request) -> Response:
        parts = request.scope["path"].strip("/").split("/")[1:]
        if parts[:1] == ["models"] and parts[2:4] == ["versions", protocol.VERSION]:
            del parts[2:4]
        match request.method, *parts:
            case ("GET",):
                extensions = ["binary_tensor_data"]
                return JSONResponse({"name": "tenon", "version": tenon.__version__, "extensions": extensions})
            case "GET", "health", "live" | "ready" as state:
                return JSONResponse({state: True})
            case "GET", "models":
                return JSONResponse({"models": list(self._batchers)})
            case _, "models", name, *_ if name not in self._batchers:
                message = f"there is no model '{name}'; there are {list(self._batchers)}"
                raise Refusal(message, HTTPStatus.NOT_FOUND)
            case "GET", "models", name:
                return JSONResponse(self._metadata[name])
            case "GET", "models", name, "ready":
                return JSONResponse({"name": name, "ready": True})
            case "GET", "models", name, "snapshots":
                batcher = self._batchers[name]
                replica = {"node": ray.get_runtime_context().get_node_id(), "process": os.getpid()}
                return JSONResponse(await batcher.between_batches(batcher.model.snapshots) | replica)
            case "POST", "models", name, "infer":
                return await self._infer_and_count(request, name)
        raise Refusal(f"there is no {request.method} {request.scope['path']}", HTTPStatus.NOT_FOUND)

    async def _infer_and_count(self, request: Request, name: str) -> Response:
        start = time.perf_counter()
        try:
            response = await self._infer(request, self._batchers[name])
        except Refusal as refusal:
            self._requests.inc(tags={"model": name, "status": str(refusal.status.value)})
            raise
        self._requests.inc(tags={"model": name, "status": "200"})
        self._seconds.observe(time.perf_counter() - start, {"model": name})
        return response

    async def _infer(self, request: Request, batcher: Batcher) -> Response:
        model = batcher.model
        json_length = request.headers.get(protocol.JSON_LENGTH_HEADER)
        query = protocol.decode(await self._body_of(request), json_length, model)
        try:
            answer = await asyncio.wrap_future(batcher.submit(query.inputs))
        except tenon.Error as error:
            status = (
                HTTPStatus.BAD_REQUEST if error.status in CLIENT_FAULTS else HTTPStatus.INTERNAL_SERVER_ERROR
            )
            raise Refusal(str(error), status) from None
        self._batched.observe(answer.batched_requests, {"model": model.name})
        body, length = protocol.encode(query, answer, model)
        if length is None:
            return Response(body, media_type="application/json")
        headers = {protocol.JSON_LENGTH_HEADER: str(length)}
        return Response(body, headers=headers, media_type="application/octet-stream")

    async def _body_of(self, request: Request) -> bytearray:
        limit, size, body = self._settings.max_request_bytes, 0, bytearray()
        # An oversized body is read to its end and dropped: a client that is cut off sees no answer.
        async for chunk in request.stream():
            size += len(chunk)
            if size <= limit:
                body += chunk
        if size > limit:
            message = f"the request has {size} bytes, and --max-request-mib allows {limit}"
            raise Refusal(message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        if request.headers.get("Content-Encoding", "identity") != "identity":
            raise Refusal("compressed requests are not supported", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        return body
