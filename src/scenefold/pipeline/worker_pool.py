"""The worker processes of a local build. Fast to import, so that a worker can start early."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from typing import Any, Self

from loky import ProcessPoolExecutor, cpu_count

from scenefold.core.errors import InterruptedBuildError
from scenefold.core.garbage_collection import reduce_garbage_collection

MAX_DEFAULT_WORKERS = 8
"""Limits memory use: a worker needs up to 600 MB for a shard and Great Expectations."""
SINGLE_THREAD_BLAS_ENV = {"OPENBLAS_NUM_THREADS": "1"}
"""A build multiplies no large matrices, and idle BLAS threads spin as soon as NumPy loads."""


class WorkerPool:
    """Up to `worker_count - 1` processes, started on demand. The caller is the remaining worker."""

    def __init__(self, worker_count: int | None = None) -> None:
        self.worker_count = worker_count or min(cpu_count(), MAX_DEFAULT_WORKERS)
        if current_process().daemon:  # A daemonic process may not have children.
            self.worker_count = 1
        # One executor per process, because loky starts all processes of an executor at once.
        self.executors: list[ProcessPoolExecutor] = []
        self._child_pipe, self._parent_pipe = Pipe(duplex=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.stop()

    def preload_validator(self) -> None:
        """Import Great Expectations in a worker process while the caller plans the build."""
        self.submit_to_processes(1, _import_validator)

    def submit_to_processes(
        self, max_count: int, function: Callable[..., Any], *arguments: object
    ) -> list[Future[Any]]:
        """Call `function` once in each of up to `max_count` processes, starting them if needed."""
        count = min(max_count, self.worker_count - 1)
        # loky would mistake the memory of a large file for a leak, and restart the process.
        environment = SINGLE_THREAD_BLAS_ENV | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        while len(self.executors) < count:
            options = {"initializer": _initialize_process, "initargs": (self._child_pipe,)}
            self.executors.append(ProcessPoolExecutor(1, env=environment, **options))
        with _explain_broken_pool():
            return [executor.submit(function, *arguments) for executor in self.executors[:count]]

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Return `function(*arguments)`, computed in the first worker process."""
        return wait_for_result(*self.submit_to_processes(1, function, *arguments))

    def stop(self) -> None:
        """Kill the worker processes, even if they are busy."""
        while self.executors:
            self.executors.pop().shutdown(kill_workers=True)


def wait_for_result(future: Future[Any]) -> Any:
    """Return the result of `future`. Raises `InterruptedBuildError` if its process died."""
    with _explain_broken_pool():
        return future.result()


@contextmanager
def _explain_broken_pool() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise InterruptedBuildError(
            "A worker process terminated unexpectedly, possibly out of memory. "
            "Retry, or lower `--workers`."
        ) from error


def _import_validator() -> None:
    gc.disable()  # Imports create millions of long-lived objects, which need no cycle detection.
    from scenefold.stages.validate.engine import get_batch_definition

    get_batch_definition()
    gc.freeze()
    gc.enable()


def _initialize_process(parent_pipe: Connection) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        os._exit(1)

    from tqdm import tqdm

    # Great Expectations uses tqdm, whose default lock leaks a semaphore when a process is killed.
    tqdm.set_lock(threading.RLock())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl+C.
    reduce_garbage_collection()
    threading.Thread(target=exit_with_parent, daemon=True).start()
