"""A model's bounded queue. Requests that arrive while the engine is busy run together."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from http import HTTPStatus
from threading import Lock
from typing import TypeVar

import numpy as np
from tenon.serve.model import Arrays, Model
from tenon.serve.refusal import Refusal

Result = TypeVar("Result")


@dataclass(frozen=True)
class Answer:
    outputs: Arrays
    batched_requests: int
    weights_digest: str | None


@dataclass(eq=False)
class _Job:
    inputs: Arrays
    profile: int
    answer: Future[Answer] = field(default_factory=Future)

    def __post_init__(self) -> None:
        first_extents = {array.shape[0] if array.ndim else 0 for array in self.inputs.values()}
        self.rows: int = first_extents.pop() if len(first_extents) == 1 else 0  # 0 if it must run alone
        self.kind = self.profile, {name: array.shape[1:] for name, array in self.inputs.items()}


class Batcher:
    def __init__(self, model: Model, max_queue: int) -> None:
        self.model = model
        self._max_queue = max_queue
        self._waiting: list[_Job] = []
        self._lock = Lock()
        self._thread = ThreadPoolExecutor(1)

    def submit(self, inputs: Arrays) -> Future[Answer]:
        job = _Job(inputs, self.model.profile_for(inputs))
        with self._lock:
            if len(self._waiting) >= self._max_queue:
                message = f"the queue of '{self.model.name}' is full, with {self._max_queue} requests"
                raise Refusal(message, HTTPStatus.SERVICE_UNAVAILABLE)
            self._waiting.append(job)
        self._thread.submit(lambda: self._run(self._take_batch()))
        return job.answer

    async def between_batches(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work))

    def _take_batch(self) -> list[_Job]:
        """The oldest request, and those of its kind that fit beside it. Cancelled ones are dropped."""
        with self._lock:
            if not self._waiting:
                return []
            first, *others = self._waiting
            batch, self._waiting = [first], []
            room = self.model.max_rows(first.profile) - first.rows if first.rows else 0
            for job in others:
                if job.kind == first.kind and 0 < job.rows <= room:
                    batch.append(job)
                    room -= job.rows
                else:
                    self._waiting.append(job)
        return [job for job in batch if job.answer.set_running_or_notify_cancel()]

    def _run(self, batch: list[_Job]) -> None:
        if not batch:
            return
        try:
            parts = self._outputs_of(batch)
        except Exception as error:
            if len(batch) == 1:
                batch[0].answer.set_exception(error)
                return
            # One request's values, such as an index out of range, must not fail the others.
            for job in batch:
                self._run([job])
            return
        for job, outputs in zip(batch, parts, strict=True):
            job.answer.set_result(Answer(outputs, len(batch), self.model.weights_digest))

    def _outputs_of(self, batch: list[_Job]) -> list[Arrays]:
        first = batch[0]
        if len(batch) == 1:
            return [self.model.run(first.inputs, first.profile)]
        joined = {name: np.concatenate([job.inputs[name] for job in batch]) for name in first.inputs}
        outputs = self.model.run(joined, first.profile)
        ends = np.cumsum([job.rows for job in batch])
        if any(len(array) != ends[-1] for array in outputs.values()):
            raise ValueError("an output does not have a row for each row of the inputs")
        return [
            {name: array[end - job.rows : end] for name, array in outputs.items()}
            for job, end in zip(batch, ends, strict=True)
        ]
