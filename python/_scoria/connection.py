"""Calls into the server, one process that holds every model and scenario. ``src/cli/server`` defines the messages."""

import atexit
import json
import os
import struct
import subprocess
import threading
import weakref
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from io import FileIO
from typing import Any, cast

from .errors import ServerError, UsageError, error_named
from .programs import command_line

_SECONDS_TO_EXIT = 10


def _encode(request: Mapping[str, object]) -> list[memoryview]:
    """The JSON of a request, and then its byte strings, which are not copied."""
    strings: list[memoryview] = []

    def plain(value: Any) -> object:
        if isinstance(value, (bytes, bytearray, memoryview)):
            strings.append(memoryview(value))
            return {"$bytes": len(strings) - 1}
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        for conversion in ("_to_wire", "tolist"):
            if hasattr(value, conversion):
                return getattr(value, conversion)()
        if isinstance(value, range):
            return list(value)
        raise TypeError(f"a value of the type {type(value).__name__} has no place here")

    text = json.dumps(request, default=plain, allow_nan=False)
    return [memoryview(text.encode()), *strings]


def _decode(reply: list[bytearray]) -> Any:
    status, text, *strings = reply
    if status != b"ok":
        raise error_named(status.decode(), text.decode())
    return json.loads(text, object_hook=lambda value: strings[value["$bytes"]] if "$bytes" in value else value)


class Connection:
    """One server. Threads take turns at it."""

    def __init__(self) -> None:
        command = [*command_line("server/main.js"), str(os.getpid())]
        try:
            # In a group of its own, the server is spared the Ctrl-C that is meant for Python.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env={name: value for name, value in os.environ.items() if name != "NODE_OPTIONS"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise ServerError(f"cannot run {command[0]}: {error.strerror}") from None
        self._requests = cast(FileIO, self._process.stdin)
        self._replies = cast(FileIO, self._process.stdout)
        self._lock = threading.Lock()
        self._dropped: deque[int] = deque()
        self._why_ended: str | None = None

    @property
    def is_open(self) -> bool:
        return self._why_ended is None and self._process.poll() is None

    def call(self, name: str, args: object = None, on: int | None = None) -> Any:
        """Calls a function, or a method of the object `on`. Paths are relative to this process's working folder."""
        request = {"call": name, "args": args, "on": on}
        with suppress(OSError):
            request["cwd"] = os.getcwd()
        parts = _encode(request)
        with self._lock:
            reply = self._exchange(parts)
        self._release_dropped()
        return _decode(reply)

    def drop(self, handle: int) -> None:
        """Frees an object. The collector may call this in the middle of an exchange, so it never waits for its turn."""
        self._dropped.append(handle)
        self._release_dropped()

    def _release_dropped(self) -> None:
        while self._dropped and self._lock.acquire(blocking=False):
            try:
                handles = [self._dropped.popleft() for _ in range(len(self._dropped))]
                # A server that has ended holds nothing.
                with suppress(ServerError):
                    self._exchange(_encode({"release": handles}))
            finally:
                self._lock.release()

    def _exchange(self, parts: list[memoryview]) -> list[bytearray]:
        if self._why_ended is not None:
            raise ServerError(self._why_ended)
        try:
            header = struct.pack(f"<{len(parts) + 1}Q", len(parts), *(part.nbytes for part in parts))
            for part in (memoryview(header), *parts):
                self._write(part)
            (count,) = struct.unpack("<Q", self._read(8))
            return [self._read(length) for length in struct.unpack(f"<{count}Q", self._read(8 * count))]
        except (EOFError, OSError):
            status = self._stop(_SECONDS_TO_EXIT)
            how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
            self._why_ended = f"Scoria's server {how}, and its models and scenarios are gone"
            raise ServerError(self._why_ended) from None
        except BaseException:
            # Work on a device cannot be cancelled, so an interruption can stop it only by ending the process.
            self._why_ended = "a call was interrupted, which ended Scoria's server, and its models and scenarios"
            self._stop(0)
            raise

    def _write(self, data: memoryview) -> None:
        while data.nbytes:
            data = data.cast("B")[self._requests.write(data) :]

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            count = self._replies.readinto(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return data

    def _stop(self, seconds: float) -> int:
        """Gives the server this long to end by itself, and returns its status."""
        self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._process.kill()
        self._replies.close()
        return self._process.wait()

    def close(self) -> None:
        self._why_ended = self._why_ended or "Scoria's server has been closed"
        self._stop(0 if self._lock.locked() else _SECONDS_TO_EXIT)

    def disown(self) -> None:
        """Leaves the server to the process that this one was forked from."""
        self._why_ended = "a model or a scenario serves only the process that made it: load it again after a fork"
        self._lock = threading.Lock()
        self._requests.close()
        self._replies.close()
        self._process.returncode = 0


_current: Connection | None = None
_starting = threading.Lock()


def connect() -> Connection:
    """The running server, or else a new one."""
    global _current
    with _starting:
        if _current is None or not _current.is_open:
            _current = Connection()
        return _current


@atexit.register
def _close() -> None:
    if _current is not None:
        _current.close()


def _forget_after_fork() -> None:
    global _current, _starting
    if _current is not None:
        _current.disown()
    _current, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


class Remote:
    """An object in the server, which is freed when this one is closed or collected."""

    def __init__(self, noun: str, connection: Connection, handle: int) -> None:
        self._noun = noun
        self._connection = connection
        self._handle = handle
        self.close = weakref.finalize(self, connection.drop, handle)
        self.close.atexit = False

    @classmethod
    def create(cls, noun: str, function: str, args: object = None) -> "Remote":
        connection = connect()
        return cls(noun, connection, connection.call(function, args))

    def call(self, method: str, args: object = None) -> Any:
        if not self.close.alive:
            raise UsageError(f"this {self._noun} has been closed")
        return self._connection.call(method, args, self._handle)

    def derive(self, noun: str, method: str, args: object) -> "Remote":
        """Calls a method that makes another object."""
        return Remote(noun, self._connection, self.call(method, args))
