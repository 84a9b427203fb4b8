"""Real schedulers, workers and S3 servers, each a process of its own on the loopback address."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.conftest import COMMAND

BIN = Path(sys.executable).parent


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return met


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_over(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def blocks_done(store):
    return [path for path in Path(store).glob("*/blocks/*/*/*") if path.name.isdecimal()]


class Processes:
    """Ends what it started, and nothing else."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": self.folder} | options
        self.started.append(psutil.Popen(list(map(str, arguments)), env=os.environ | (env or {}), **options))
        return self.started[-1]

    def sensfarm(self, *arguments, **options):
        return self.start(*COMMAND, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
            process.communicate()


def ending(process):
    """The exit status, the JSON document if any, and stderr."""
    out, error = process.communicate(timeout=200)
    assert "Traceback" not in error, error
    return process.returncode, json.loads(out) if out else None, error


# A scheduler that cannot import sensfarm, to show that it need not.
_SCHEDULER = "import sys; sys.modules['sensfarm'] = None; from distributed.cli.dask_scheduler import main; main()"


class Cluster:
    def __init__(self, processes, tls=()):
        self.processes, self.port, self.tls = processes, free_port(), tls
        self.address = f"{'tls' if tls else 'tcp'}://127.0.0.1:{self.port}"
        self.workers = {}
        self.start_scheduler()

    def start_scheduler(self):
        where = ["--host", self.address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self.processes.start(sys.executable, "-c", _SCHEDULER, *where, *self.tls)
        until(lambda: is_listening(self.port))

    def add_worker(self, prefix=(), **options):
        log = self.processes.folder / f"worker{len(self.processes.started)}.log"
        where = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        arguments = BIN / "dask", "worker", self.address, "--nthreads", 1, "--no-nanny", *where, *self.tls
        with log.open("w") as stream:
            worker = self.processes.start(*prefix, *arguments, stderr=stream, **options)
        until(lambda: "Registered to" in log.read_text())
        self.workers[worker.pid] = worker
        return worker
