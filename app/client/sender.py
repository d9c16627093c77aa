"""One file of a `put`: whether it needs to go, and what it may replace."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from app.client import bundles, console, download, upload
from app.client.baselines import Baseline, Baselines
from app.client.batch import Batch, Transfer
from app.client.comparison import Comparison
from app.client.errors import ClientError
from app.client.local_tree import Entry
from app.client.progress_bars import OnProgress
from app.client.replies import Content


class _Order(NamedTuple):
    file: Entry
    precondition: upload.Precondition
    notice: str | None = None


class Sender:
    def __init__(
        self,
        batch: Batch,
        baselines: Baselines,
        sealing: dict[str, str],
        *,
        force: bool,
        recheck: bool,
    ) -> None:
        if recheck and batch.remote.is_add_only:
            raise ClientError("forbidden", "--recheck reads files, and this token may only add.")
        self.baselines = baselines
        self.sealing = sealing
        self._batch = batch
        self._remote = batch.remote
        self._force = force
        self._recheck = recheck
        self._bundler = bundles.Bundler(batch, "sent", self._send_bundle)

    def send_if_changed(self, file: Entry, there: Content | None) -> None:
        if self._remote.is_add_only:
            self._add(file)
            return
        precondition, notice = upload.ANYTHING if self._force else upload.ABSENT, None
        if there is not None and not self._force:
            compared = self._compare(file)
            is_baseline = compared.is_baseline(there)
            is_same = compared.is_copy_of(there) or (
                not is_baseline and compared.has_bytes_of(there)
            )
            if is_same and there.is_sealed_as(self.sealing):
                if not self._recheck or download.is_readable(self._remote, file.path):
                    compared.save_as_baseline(there.etag)
                    self._batch.record(file.subject, "unchanged", size=there.size)
                    return
                notice = f"{file.local}: The server's copy could not be read, and was replaced."
            precondition = upload.if_unchanged(there)
            if not (is_baseline or is_same):
                self._require_newer(compared, there)
                notice = (
                    f"{file.local}: It replaced a different file of "
                    f"{console.local_time(there.modified_at)}, which is an old version now."
                )
        order = _Order(file, precondition, notice)
        self._bundler.add(file.subject, file.status.st_size, order, self._transfer(order))

    def flush(self) -> None:
        """Send the small files that wait for others."""
        self._bundler.flush()

    def _add(self, file: Entry) -> None:
        """For a token that sees no files. Baselines say what was sent, and nothing is replaced."""
        compared, send = self._compare(file), self._transfer(_Order(file, upload.ANYTHING))
        if compared.baseline and not self._force and compared.has_bytes_of_baseline():
            compared.save_as_baseline(etag := compared.baseline.etag)
            is_there = partial(self._remote.has_version, file.path, etag)
            self._batch.add_unless(is_there, file.subject, "sent", file.status.st_size, send)
        else:
            self._batch.add(file.subject, "sent", file.status.st_size, send)

    def _compare(self, file: Entry) -> Comparison:
        return Comparison(self._remote, self.baselines, file.path, file.local, file.status)

    def _transfer(self, order: _Order) -> Transfer:
        def send(on_progress: OnProgress) -> int:
            file, precondition, _ = order
            baseline = upload.send_file(
                self._remote, file.local, file.path, self.sealing, precondition, on_progress
            )
            return self._note_sent(order, baseline, on_progress)

        return send

    def _send_bundle(self, orders: Sequence[_Order]) -> list[Transfer]:
        files = [(file.local, file.path, precondition) for file, precondition, _ in orders]
        sent = zip(orders, bundles.send(self._remote, files, self.sealing), strict=True)
        return [partial(self._note_sent, order, baseline) for order, baseline in sent]

    def _note_sent(self, order: _Order, baseline: Baseline, _: OnProgress) -> int:
        self.baselines.keep(order.file.path, order.file.local, baseline)
        if order.notice:
            self._batch.tell(order.notice)
        return baseline.size

    def _require_newer(self, local: Comparison, there: Content) -> None:
        """Refuse to replace a file on the server that may hold someone's later work."""
        if local.baseline is not None:
            reason = "It has changed on the server since this copy was last put or got"
        elif local.compare_time_with(there) < 0:
            reason = "The server has a different, newer file"
        elif any(v.author != self._remote.account.name for v in local.versions[:1]):
            reason = "The server has a different file, from someone else"
        elif any(map(local.has_crc_of, local.versions[1:])):
            reason = "This is a copy of an old version. The server has a later one"
        else:
            return
        raise ClientError(
            "already_exists", f"{reason}, and that is kept. Add --force to replace it."
        )
