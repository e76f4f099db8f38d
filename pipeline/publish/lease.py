"""A lock on a bucket: one object, which its holder keeps rewriting. Left alone for a minute, it is anyone's."""

import re
import secrets
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.publish.transfer import get_if_present, replace
from pipeline.store.blobs import ABSENT, Blobs, Conflict

LEASE_SECONDS = 60.0
_FREE = b"free\n"
_HELD = re.compile(rb"held ([0-9a-f]{32}) \d+\n")


class LockLostError(Exception):
    def __init__(self) -> None:
        super().__init__("this run stalled and another took over, so it stopped rather than overwrite newer results")


class Lease:
    def __init__(self, blobs: Blobs, key: str) -> None:
        self._blobs = blobs
        self._key = key
        self._token = secrets.token_hex(16)
        self._alive = FileLock(_liveness_file(self._token), thread_local=False)
        self._beats = 0
        self._renewed = (0.0, 0.0)
        self._renewing = threading.Lock()
        self._released = threading.Event()

    def acquire(self, on_wait: Callable[[], None]) -> None:
        self._alive.acquire()
        try:
            self._wait_for_turn(on_wait)
        except BaseException:
            self.release()
            raise
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def check(self) -> None:
        """Raises LockLostError unless the lease is still ours, with time to spare."""
        with self._renewing:
            # The steady clock stops while a laptop sleeps, and the wall clock can be set back: ask both.
            if max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1]) > LEASE_SECONDS / 6:
                self._write(self._our_etag())

    def release(self) -> None:
        self._released.set()
        # If the bucket is out of reach the lease runs out by itself, and the run's own error is the one to show.
        with self._renewing, suppress(Exception):
            with suppress(LockLostError):
                replace(self._blobs, self._key, _FREE, self._our_etag())
            _liveness_file(self._token).unlink()
        self._alive.release()

    def _wait_for_turn(self, on_wait: Callable[[], None]) -> None:
        watched, since = None, 0.0
        while True:
            record, etag = get_if_present(self._blobs, self._key)
            if record != watched:  # timed by our own clock, since two machines' clocks may differ
                watched, since = record, time.monotonic()
            holder = _holder(record)
            if holder is None or _died_here(holder) or time.monotonic() - since > LEASE_SECONDS:
                with suppress(LockLostError):
                    self._take(etag)
                    if holder:
                        with suppress(OSError):
                            _liveness_file(holder).unlink()
                    return
            on_wait()
            time.sleep(LEASE_SECONDS / 60)

    def _take(self, etag: str) -> None:
        self._write(etag)
        try:
            self._blobs.put(self._key, self._record(), expect=ABSENT)
        except Conflict:
            return
        except NotImplementedError:
            pass
        # This store does not honour conditions, so a rival may be writing too. The last to write wins.
        time.sleep(LEASE_SECONDS / 20)
        self._our_etag()

    def _keep_renewing(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            with suppress(Exception):  # the run meets the same error at its next check
                self.check()

    def _our_etag(self) -> str:
        record, etag = get_if_present(self._blobs, self._key)
        if _holder(record) != self._token:
            raise LockLostError
        return etag

    def _write(self, etag: str) -> None:
        self._beats += 1
        began = time.monotonic(), time.time()
        try:
            replace(self._blobs, self._key, self._record(), etag)
        except Conflict:
            raise LockLostError from None
        self._renewed = began

    def _record(self) -> bytes:
        return f"held {self._token} {self._beats}\n".encode()


def _holder(record: bytes | None) -> str | None:
    found = _HELD.fullmatch(record or b"")
    return found[1].decode() if found else None


def _liveness_file(token: str) -> Path:
    """The holder keeps this file locked on its own machine, so the next run there can see at once that it died."""
    return Path(tempfile.gettempdir()) / f"readout-{token}.lock"


def _died_here(token: str) -> bool:
    path = _liveness_file(token)
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return True
    except (Timeout, PermissionError):
        return False
