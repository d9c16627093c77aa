"""Fetches a large stream's keystream from an accelerator, an epoch a call, before its data comes.

The stream's own thread then applies it, so a batch passes through no queue. Whatever the keystream
doesn't cover, for any reason, takes the usual way through the scheduler.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from offload.devices.contract import BATCH_FRAMES, Batch
from offload.format import EPOCH_FRAMES, FRAME_SIZE, frame_count
from offload.scheduler.accelerator import Accelerator
from offload.scheduler.core import Scheduler
from offload.scheduler.lane import Done, Fetch, Flow

_START_FRAMES = BATCH_FRAMES
"""A stream fetches nothing ahead until it has had this many frames."""
_LEAD_FRAMES = 2 * BATCH_FRAMES
"""The next epoch is asked for when fewer frames than this are left of the present one."""


class ReadAhead:
    def __init__(
        self, scheduler: Scheduler, flow: Flow, keys_for: Callable[[int], bytes], stop: int
    ) -> None:
        """`keys_for` gives a frame's keys. The stream ends at frame `stop`, or before."""
        self._scheduler = scheduler
        self._flow = flow
        self._keys_for = keys_for
        self._stop = stop
        self._fetches: deque[tuple[Accelerator, Fetch]] = deque()
        self._passed = 0
        """The frames that the stream has had. It is expected to have as many again."""
        self._undecided = 0
        """The first frame for which no fetch has been started or declined."""
        self._late_until = 0
        """The end of the latest fetch that came too late."""

    def expect(self, batch: Batch, *, final: bool) -> bool:
        """Start the fetches that are due, and say whether one covers the batch."""
        count = frame_count(batch.length)
        self._passed += count
        if batch.first < self._late_until:
            self._keep_to_cpu()
        while self._fetches and _end(self._fetches[0][1].batch) <= batch.first:
            self._fetches.popleft()[1].drop()
        if not final and self._passed >= _START_FRAMES:
            if self._undecided <= batch.first:
                self._decide(batch, batch.first)
            if batch.first + count + _LEAD_FRAMES > self._undecided < self._stop:
                self._decide(batch, self._undecided)
        return bool(self._fetches) and self._fetches[0][1].batch.first <= batch.first

    def apply(self, batch: Batch) -> Done | None:
        """None if the keystream came too late, has expired or was wrong."""
        accelerator, fetch = self._fetches[0]
        done = None
        if fetch.ended.is_set() or fetch.ended.wait(self._scheduler.patience(batch, self._flow)):
            done = accelerator.apply(fetch, batch)
        else:
            self._late_until = _end(fetch.batch)
            self._keep_to_cpu()
        if done is None or batch.last or _end(batch) >= _end(fetch.batch):
            self._fetches.popleft()[1].drop()
        return done

    def drop(self) -> None:
        while self._fetches:
            self._fetches.pop()[1].drop()

    def _keep_to_cpu(self) -> None:
        """The usual way would lead this batch to the device that is late."""
        self._flow.cpu_only = 2  # The scheduler counts one off before it chooses.

    def _decide(self, like: Batch, first: int) -> None:
        self._undecided = min((first // EPOCH_FRAMES + 1) * EPOCH_FRAMES, self._stop)
        frames = self._undecided - first
        expected = min(frames, self._passed) * FRAME_SIZE
        if accelerator := self._scheduler.maker_of_keystream(like, self._flow, expected):
            keys, length = self._keys_for(first), frames * FRAME_SIZE
            wanted = replace(like, keys=keys, first=first, length=length, last=False, pieces=())
            self._fetches.append((accelerator, accelerator.start_fetch(wanted, self._flow)))


def _end(batch: Batch) -> int:
    return batch.first + frame_count(batch.length)
