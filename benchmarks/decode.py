"""A row that times a whole greedy decode, in which each step's choice is the next step's input."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from benchmarks import peers, runtime
from benchmarks.decoders import cache_names
from benchmarks.model import Tensors
from benchmarks.options import Options
from benchmarks.row import Row, bind, type_name
from benchmarks.runtime import Runtime
from benchmarks.session import Session
from benchmarks.suites import Case

# Flash attention splits long keys among blocks, which one query needs.
ATTENTION_BY_PREFERENCE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class DecodeRow(Row):
    """A runtime's outputs are all of its tokens and the last step's logits. Both sides keep keys and values
    in the row's precision."""

    def __init__(self, case: Case, options: Options) -> None:
        super().__init__(case, options)
        self.steps, self.dtype = case.length, peers.working_type(case.precision)
        self.capacity = -(-self.steps // 64) * 64
        self.cross = {
            name: x.to(self.dtype) for name, x in self.inputs.items() if name in cache_names("cross")
        }

    def sample(self, length: int) -> Tensors:
        """The cache starts empty."""
        return super().sample(0)

    def reference(self, inputs: Tensors) -> Sequence[Tensor]:
        return super().reference(inputs)[:2]

    def first_tokens(self) -> Tensor:
        """A row for each step, and one for the last choice."""
        return self.inputs["input_ids"].T.repeat(self.steps + 1, 1)

    def cache_shape(self, length: int) -> tuple[int, ...]:
        batch, heads, _, size = self.inputs[cache_names("past")[0]].shape
        return batch, heads, length, size

    def pytorch(self, mode: str) -> Runtime:
        before = torch.cuda.memory_allocated()
        module = copy.deepcopy(self.model.fastest(self.stock)).to(self.dtype).requires_grad_(False)
        forward = peers.compiled(mode, module, self.case.precision)
        tokens = self.first_tokens()
        position = tokens.new_zeros(1)
        cache = [
            tokens.new_zeros(self.cache_shape(self.capacity), dtype=self.dtype) for _ in cache_names("past")
        ]

        def call() -> Any:
            return [forward(tokens, position, cache, list(self.cross.values()))]

        step = peers.stepper(call, self.options.backend, ATTENTION_BY_PREFERENCE, before)

        def decode() -> None:
            position.zero_()
            for _ in range(self.steps):
                step.launch()

        return Runtime(decode, self.wait, lambda: [tokens, *step.outputs()])

    def configure(self, name: str, session: Session) -> None:
        for past, present in zip(cache_names("past"), cache_names("present"), strict=True):
            session.add_range(past, *map(self.cache_shape, (0, self.steps // 2, self.capacity)))
            session.add_cache(past, present)
        for input_name, x in ({"input_ids": self.inputs["input_ids"]} | self.cross).items():
            session.add_range(input_name, x.shape, x.shape, x.shape)
        for tensor_name in (*cache_names("past"), *cache_names("present"), *self.cross):
            session.set_io_type(tensor_name, type_name(self.dtype))

    def started(self, session: Session) -> Runtime:
        tokens, ids = self.first_tokens(), self.inputs["input_ids"]
        logits = torch.full_like(self.expected[0], torch.nan)
        bound = {"input_ids": ids.clone(), "next_token": ids.clone(), "logits": logits} | self.cross
        bind(session, bound)
        decode = session.decoder(self.steps, tokens.data_ptr(), self.stream)

        def from_fresh_context() -> None:
            session.renew_context(self.capacity)
            decode()

        def outputs() -> list[Tensor]:
            return [tokens, bound["logits"][:, 0]]

        from_fresh_context()
        session.synchronize()
        if "warm" not in self.result.error:
            self.runtimes["warm"] = Runtime(decode, self.wait, outputs)
        return Runtime(from_fresh_context, self.wait, outputs)

    def error_of(self, each: Runtime) -> float:
        """Rounding may change a choice, so the reference reads the runtime's own tokens, all at once. Each
        must have had the largest logit, or nearly."""
        each.run()
        tokens, last_logits = each.outputs()
        logits = self.reference(self.inputs | {"input_ids": tokens[:-1].T})[0]
        chosen = logits.gather(2, tokens[1:].T[..., None])[..., 0]
        return runtime.difference([last_logits, chosen], [logits[:, -1], logits.amax(2)])
