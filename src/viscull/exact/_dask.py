from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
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


class _Executor(Executor):
    """Dask's own waits for ever if fetching a result fails, as it does when a cluster restarts."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        task = self._client.submit(work, *arguments, pure=False, **options)
        outcome: Future[Any] = Future()

        def pass_on_cancelling(_: object) -> None:
            if outcome.cancelled() and not task.done():
                task.cancel()

        outcome.add_done_callback(pass_on_cancelling)
        self._client.loop.add_callback(_relay, task, outcome)
        return outcome


async def _relay(task: Any, outcome: Future[Any]) -> None:
    with suppress(InvalidStateError):  # the outcome was cancelled meanwhile
        try:
            outcome.set_result(await task)
        except BaseException as error:
            outcome.set_exception(error)


@contextmanager
def sharing(client: Any, key: str, packed: bytes) -> Iterator[Executor]:
    """An executor whose workers all hold the scene."""
    name = f"viscull-{key}"
    client.register_plugin(_SceneHolder(key, packed), name=name)
    try:
        yield _Executor(client)
    finally:
        # A worker that has just been lost makes this fail, which must not cost the result.
        with suppress(Exception):
            client.unregister_worker_plugin(name)
