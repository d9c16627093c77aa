"""Starts `strongroom` commands by forking a process that has imported everything.

That saves over a second each. A command can also be killed at its n-th step: see `_die_at`.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

_sending = threading.Lock()
_IMPORTED_LATE = (
    "alembic.command",
    "alembic.config",
    "httpx",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "uvicorn",
    "uvloop",
)


@functools.cache
def _parent():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-m", __name__, str(theirs.fileno())]
        subprocess.Popen(command, pass_fds=[theirs.fileno()], cwd=Path(__file__).parent.parent)
    return ours


class Forked:
    """As much of a `Popen` as the tests use."""

    def __init__(self, arguments, environment, streams, die_at=None):
        self.returncode = None
        self._line, theirs = socket.socketpair()
        with theirs, _sending:
            socket.send_fds(_parent(), [b"."], [each.fileno() for each in (theirs, *streams)])
        order = {"arguments": arguments, "environment": environment, "die_at": die_at}
        self._line.sendall(json.dumps(order | {"folder": str(Path.cwd())}).encode() + b"\n")
        self.pid = self._number()

    def poll(self, seconds=0):
        if self.returncode is None and select.select([self._line], [], [], seconds)[0]:
            self.returncode = self._number()
            self._line.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired("strongroom", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _number(self):
        return int(self._line.recv(12, socket.MSG_WAITALL))


def _import_everything():
    import app

    for module in pkgutil.walk_packages(app.__path__, "app."):
        if not module.name.startswith(("app.__main__", "app.thumbnails.decoder.")):
            importlib.import_module(module.name)
    for name in _IMPORTED_LATE:
        importlib.import_module(name)


def _read_signatures():
    """Have Typer and FastAPI analyse each command and route now, and remember the results.

    The results depend on the code alone, and working them out is half of a server's start.
    """
    import typer.main
    from fastapi import routing

    from app.application import create_app
    from app.cli.main import cli
    from app.monitoring.shared_metrics import MetricsMemory
    from app.runtime.settings import Settings

    typer.main.get_command = functools.cache(typer.main.get_command)
    typer.main.get_command(cli)

    routing.create_model_field = functools.cache(routing.create_model_field)
    analyse = functools.cache(routing._build_dependant_with_parameterless_dependencies)
    routing._build_dependant_with_parameterless_dependencies = lambda dependencies, **route: (
        analyse(dependencies=tuple(dependencies), **route)
    )
    memory = MetricsMemory.for_workers(1)
    application = create_app(Settings.model_construct(), memory)._app.app
    list(routing.iter_route_contexts(application.routes))
    os.close(memory.descriptor)


def _serve(requests):
    gc.disable()
    _import_everything()
    _read_signatures()
    gc.collect()
    gc.freeze()  # Else a fork's collections walk all of this, and so copy its pages.
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            requests.close()
            _supervise(socket.socket(fileno=descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)


def _supervise(line, streams):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with line.makefile() as orders:
        order = json.loads(orders.readline())
    if not (pid := os.fork()):
        line.close()
        os._exit(_run(streams, **order))
    line.sendall(b"%12d" % pid)
    # It is left unreaped until that is heard, so that a late signal can't reach a stranger.
    ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    try:
        line.sendall(b"%12d" % (ended.si_status * (1 if ended.si_code == os.CLD_EXITED else -1)))
        line.recv(1)
    finally:
        os._exit(0)


def _run(streams, arguments, environment, folder, die_at):
    from app.cli.main import main

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tempfile.tempdir, sys.argv = None, ["strongroom", *arguments]
    if die_at is not None:
        _die_at(die_at)
    code = 0
    try:
        main()
    except SystemExit as end:
        code = end.code or 0
    except BaseException:
        code = traceback.format_exc()
    if isinstance(code, str):
        print(code, file=sys.stderr)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    return 1 if isinstance(code, str) else code


def _die_at(step):
    """A step is the moment before, or after, anything lasting: a sync, a rename, a commit.

    A server counts from its first SIGUSR1, so that its start doesn't use them up.
    """
    from app.db.catalogue import Catalogue
    from app.vault import durable
    from app.vault.bucket import BucketStore

    counting, steps = threading.Event(), iter(range(1 << 30))
    signal.signal(signal.SIGUSR1, lambda *_: counting.set())
    if sys.argv[1] != "serve":
        counting.set()

    def count():
        if counting.is_set() and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(owner, name, *, before):
        original = getattr(owner, name)

        def watched(*arguments):
            if before:
                count()
            result = original(*arguments)
            count()
            return result

        setattr(owner, name, watched)

    watch(durable, "_sync", before=False)  # One comes before each rename, and one after.
    watch(Catalogue, "_commit", before=True)
    for name in ("put", "put_if_absent", "put_marker", "delete_many", "delete_marker"):
        watch(BucketStore, name, before=False)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
