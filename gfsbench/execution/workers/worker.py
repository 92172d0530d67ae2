"""A worker process: requests come in on standard input, and replies go out on standard output."""

import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, BinaryIO

from gfsbench.utils.imports import import_without_gc


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    # Duplicate the pipes, so that a library's reads and prints cannot corrupt the messages.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    scheduler = import_without_gc("gfsbench.execution.workers.scheduler")
    expected_models = sys.argv[1:]
    if any(map(import_without_gc("gfsbench.registry").uses_torch, expected_models)):
        scheduler.preload_torch()
    elif expected_models:
        scheduler.preload_trees()
    try:
        os.environ.update(pickle.load(incoming))  # selects the GPU, so CUDA must not have started
    except EOFError:  # the parent process has exited
        os._exit(0)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(incoming, requests), daemon=True).start()

    def send_reply(message: object) -> None:
        try:
            pickle.dump(message, replies)
            replies.flush()
        except OSError:  # the parent process has exited
            os._exit(0)

    scheduler.Scheduler(requests, send_reply).serve()
    os._exit(1)  # with no clean-up, which would use the broken device


def _read_requests(incoming: BinaryIO, requests: queue.SimpleQueue[Any]) -> None:
    """Forward requests until the pipe closes, which means that the parent process has exited."""
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
