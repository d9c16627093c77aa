"""One device's bounded queue, and the threads that serve it."""

import threading
from collections import deque
from collections.abc import Callable

Task = Callable[[], None]


class Lane:
    """Runs tasks in turn, at most `width` at once, with at most `capacity` waiting."""

    def __init__(self, name: str, width: int, capacity: int) -> None:
        self._name = name
        self._width = width
        self._capacity = capacity
        self._waiting: deque[Task] = deque()
        self._running = 0
        self._threads: list[threading.Thread] = []
        self._closed = False
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._has_room = threading.Condition(self._lock)

    def put(self, task: Task) -> None:
        """Queue the task, waiting while the queue is full."""
        with self._lock:
            self._has_room.wait_for(lambda: len(self._waiting) < self._capacity or self._closed)
            if self._closed:
                raise RuntimeError("The scheduler is closed.")
            self._waiting.append(task)
            if len(self._threads) < self._width:
                thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
                self._threads.append(thread)
                thread.start()
            self._has_work.notify()

    def enter(self) -> bool:
        """Take a place for work on the caller's own thread, if that needs no waiting."""
        with self._lock:
            if self._waiting or self._running >= self._width or self._closed:
                return False
            self._running += 1
            return True

    def leave(self) -> None:
        with self._lock:
            self._running -= 1
            if self._waiting:
                self._has_work.notify()

    def close(self) -> None:
        """Finish what is queued, and end the threads."""
        with self._lock:
            self._closed = True
            self._has_work.notify_all()
            self._has_room.notify_all()
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while task := self._take():
            try:
                task()
            finally:
                self.leave()
            del task  # An idle thread must not keep the last batch's plaintext alive.

    def _take(self) -> Task | None:
        with self._lock:
            while not (self._waiting and self._running < self._width):
                if self._closed and not self._waiting:
                    self._has_work.notify_all()
                    return None
                self._has_work.wait()
            self._running += 1
            self._has_room.notify()
            return self._waiting.popleft()
