from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import Any

from distributed import WorkerPlugin

from viscull.exact._workers import held


class _SceneHolder(WorkerPlugin):  # type: ignore[misc]
    """The scheduler gives a plugin once to each worker, even one that joins or restarts later."""

    def __init__(self, key: str, packed: bytes) -> None:
        self.key, self.packed = key, packed

    def setup(self, worker: Any) -> None:
        held.setdefault(self.key, self.packed)

    def teardown(self, worker: Any) -> None:
        held.pop(self.key, None)


@contextmanager
def sharing(client: Any, key: str, packed: bytes) -> Iterator[Executor]:
    """An executor whose workers all hold the scene."""
    name = f"viscull-{key}"
    client.register_plugin(_SceneHolder(key, packed), name=name)
    try:
        yield client.get_executor(pure=False)
    finally:
        # A worker that has just been lost makes this fail, which must not cost the result.
        with suppress(Exception):
            client.unregister_worker_plugin(name)
