import asyncio

from tenon.serve.folder import File, digest_of


class Store:
    """An actor that holds the models and their current weights, so that nodes need no shared file system."""

    def __init__(self, models: dict[str, File]) -> None:
        self._models = models
        self._weights: dict[str, File | None] = dict.fromkeys(models)
        self._changed = asyncio.Condition()

    async def model(self, name: str) -> tuple[File, File | None]:
        return self._models[name], self._weights[name]

    async def publish(self, name: str, weights: File | None) -> None:
        async with self._changed:
            self._weights[name] = weights
            self._changed.notify_all()

    async def next_weights(self, name: str, digest: str | None) -> File | None:
        """Waits until the weights are other than those with `digest`. None stands for the model's own."""
        async with self._changed:
            await self._changed.wait_for(lambda: digest_of(self._weights[name]) != digest)
            return self._weights[name]
