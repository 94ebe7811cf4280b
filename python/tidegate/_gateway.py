"""A gateway for this process: the command `tidegate serve`, as a child."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import json
import logging
import os
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Self, cast

from tidegate import _native
from tidegate._arguments import check_texts
from tidegate._errors import Error, InvalidArgumentError, error_from_json
from tidegate._process import Setting, settings_as_text, url_as_text

_COMMAND = Path(_native.__file__).with_name("tidegate")
# The command drains for 25 s at most, and then aborts the uploads that are open.
_SECONDS_TO_END = 40

_logger = logging.getLogger("tidegate")


def gateway(
    buckets: Mapping[str, str | os.PathLike[str]] | None = None,
    storage_options: Mapping[str, Setting] | None = None,
    **settings: Setting,
) -> Gateway:
    """Starts an S3 endpoint on loopback, which paces and settles the requests of other clients.

    `buckets` maps the names that it serves to the URLs of stores. Without it, a name is the same
    bucket on S3. The settings are those of `open`, and are for the stores behind it.
    """
    words = ["--json"]
    for name, url in _bucket_urls(buckets).items():
        words += ["--bucket", _pair("a bucket", name, url)]
    for name, value in settings_as_text(storage_options, settings).items():
        words += ["-o", _pair("a setting", name, value)]
    return Gateway(_Child(words))


def _bucket_urls(buckets: Mapping[str, str | os.PathLike[str]] | None) -> dict[str, str]:
    if buckets is None:
        return {}
    if not isinstance(buckets, Mapping):
        raise TypeError(f"buckets must be a dict of names and URLs, not {type(buckets).__name__}")
    if not buckets:
        raise InvalidArgumentError("buckets is empty; to serve every bucket on S3, leave it out")
    check_texts("the names of buckets", [*buckets])
    return {name: url_as_text(url) for name, url in buckets.items()}


def _pair(what: str, name: str, value: str) -> str:
    """The errors repeat neither part, since a secret may have slipped into either."""
    if not name or "=" in name or name.startswith("-"):
        raise InvalidArgumentError(f"the name of {what} cannot be empty, have '=' or start with -")
    if "\0" in name + value:
        raise InvalidArgumentError(f"{what} cannot have a NUL character")
    return f"{name}={value}"


class Gateway:
    """From `tidegate.gateway`. It serves until it is closed, or its parent process ends."""

    def __init__(self, child: _Child) -> None:
        if not isinstance(child, _Child):
            raise TypeError("a Gateway comes from tidegate.gateway()")
        self._child = child

    @property
    def endpoint(self) -> str:
        """Such as "http://127.0.0.1:40123"."""
        return self._child.endpoint

    @property
    def storage_options(self) -> dict[str, str]:
        """For deltalake, Polars and Lance. It has the gateway's keys."""
        variables = self._child.environment
        # These clients take from the environment whatever is left out here.
        return {
            "aws_endpoint": self.endpoint,
            "aws_endpoint_url_s3": self.endpoint,
            "aws_access_key_id": variables["AWS_ACCESS_KEY_ID"],
            "aws_secret_access_key": variables["AWS_SECRET_ACCESS_KEY"],
            "aws_region": variables["AWS_REGION"],
            "aws_virtual_hosted_style_request": "false",
            "aws_skip_signature": "false",
            "allow_http": "true",
            # Only a proxy of its own makes object_store ignore the environment's. It is never used.
            "proxy_url": self.endpoint,
            "proxy_excludes": "127.0.0.1",
        }

    @property
    def environment(self) -> dict[str, str]:
        """A child's whole `env`: `os.environ` at the start, as `tidegate run` would change it."""
        return dict(self._child.environment)

    def close(self) -> None:
        """Waits for the requests under way, and stops it. A forked child leaves it running."""
        self._child.stop()
        _take_back_keys(self._child.environment["AWS_ACCESS_KEY_ID"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tidegate.Gateway {self.endpoint!r}>"

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a Gateway cannot be pickled; pass its storage_options, on this host only")


def _take_back_keys(key_id: str) -> None:
    """deltalake copies its options' keys into C's environment, where other clients find them."""
    getenv = ctypes.PyDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    if getenv(b"AWS_ACCESS_KEY_ID") != key_id.encode():
        return
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        if name in os.environ:
            os.putenv(name, os.environ[name])
        else:
            os.unsetenv(name)


class _Child:
    """The command. It ends with its stdin, so only this process may hold the other end."""

    def __init__(self, words: list[str]) -> None:
        request = b"".join(os.fsencode(word) + b"\0" for word in [*words, ""])
        # Not C's environment, into which deltalake copies the keys of an earlier gateway.
        inherited = dict(os.environ)
        self._parent = os.getpid()
        self._relay = threading.Thread(target=self._log_warnings, name="tidegate", daemon=True)
        with _no_fork:
            self._process = _spawn(inherited)
            self._stdin = cast("IO[bytes]", self._process.stdin)
            self._stdout = cast("IO[bytes]", self._process.stdout)
            self._stderr = cast("IO[bytes]", self._process.stderr)
            _children.add(self)
        try:
            started = self._ask(request)
            self._relay.start()
        except BaseException:
            self._process.kill()
            self._process.wait()
            self.let_go()
            raise
        self.endpoint: str = started["url"]
        changes: dict[str, str] = started["variables"]
        kept = {name: value for name, value in inherited.items() if name not in changes}
        self.environment = kept | {name: value for name, value in changes.items() if value}

    def _ask(self, request: bytes) -> Any:
        with contextlib.suppress(BrokenPipeError):  # It has ended, and stderr says why.
            while request:
                request = request[self._stdin.write(request) :]
        line = self._stdout.readline()
        if not line:
            said = self._stderr.read().decode(errors="replace").strip()
            raise Error(f"the gateway did not start: {said or f'status {self._process.wait()}'}")
        reply = json.loads(line)
        if "error" in reply:
            raise error_from_json(reply["error"])
        return reply

    def _log_warnings(self) -> None:
        for line in self._stderr:
            text = line.decode(errors="replace").rstrip()
            _warn(text.removeprefix("tidegate: ").removeprefix("warning: "))
        if self._process.wait() < 0:
            _warn(f"the gateway was ended by signal {-self._process.returncode}")
        self.let_go()

    def stop(self) -> None:
        if os.getpid() != self._parent:
            return
        with _no_fork:
            # Only once, and in this order: a signal during the drain would cut it short.
            if not self._stdin.closed:
                self._process.terminate()
                self._stdin.close()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_END)
        finally:
            self._process.kill()  # If it is still there, as when Ctrl-C ends the wait.
            self._process.wait()
        # A credentials helper that it has left behind may keep stderr open.
        if self._relay.is_alive():
            self._relay.join(1)

    def let_go(self) -> None:
        with _no_fork:
            for pipe in (self._stdin, self._stdout, self._stderr):
                pipe.close()
            self._process.poll()  # In a forked child, this tells Popen that it is not ours.
            _children.discard(self)


def _spawn(environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [_COMMAND, "serve", "--supervised"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,  # A buffer has a lock, which a fork could inherit while it is held.
            env=environment,
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
        )
    except OSError as error:
        raise Error(f"the gateway did not start: cannot run {_COMMAND}: {error.strerror}") from None


def _warn(message: str) -> None:
    extra = {"kind": "warning", "error": None, "delay": None, "rate": None}
    # If a failing handler ended the thread, the gateway would block on a full pipe.
    with contextlib.suppress(Exception):
        _logger.warning("%s", message, extra=extra)


_children: set[_Child] = set()
# Held while pipes open and close, so that a forked child knows all that it has inherited.
_no_fork = threading.RLock()


def _leave_to_parent() -> None:
    global _no_fork
    _no_fork = threading.RLock()
    for child in [*_children]:
        child.let_go()


@atexit.register
def _stop_all() -> None:
    for child in [*_children]:
        child.stop()


os.register_at_fork(
    before=lambda: _no_fork.acquire(),
    after_in_parent=lambda: _no_fork.release(),
    after_in_child=_leave_to_parent,
)
