"""What the benchmarks share: timing a command, finding a peer, and printing a ratio."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.25
# Peers get an empty environment, with what turns their telemetry and update checks off.
PEER_ENV = {"HARBOR_TELEMETRY": "off", "BENCHFLOW_SKIP_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the whole process tree
    output: str = ""

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(
            self.seconds + other.seconds,
            self.cpu_seconds + other.cpu_seconds,
            max(self.peak_mb, other.peak_mb),
        )


def timed(argv: Sequence[object], env: Mapping[str, str], *, status: int = 0) -> Timing:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, argv)), env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        )
        samples, done = [0.0], threading.Event()
        sampler = threading.Thread(target=_sample, args=(process.pid, samples, done))
        sampler.start()
        _, code, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(code)
        done.set()
        sampler.join()
        output.seek(0)
        errors.seek(0)
        if process.returncode != status:
            raise RuntimeError(f"{argv} exited {process.returncode}: {errors.read()[-2000:]}")
        peak_mb = max(*samples, usage.ru_maxrss / 1024)
        return Timing(seconds, usage.ru_utime + usage.ru_stime, peak_mb, output.read())


def benchweb(home: Path, *arguments: object, env: Mapping[str, str] | None = None) -> Timing:
    ours = {**os.environ, "BENCHWEB_HOME": str(home), "DATABASE_URL": "", **(env or {})}
    return timed([Path(sys.executable).with_name("benchweb"), *arguments], ours)


def peer_program(peer: str, program: str | None = None) -> Path | None:
    """BENCHWEB_PEERS names a folder that has a virtual environment for each peer."""
    path = Path(os.environ.get("BENCHWEB_PEERS", ".rigs/peers"), peer, "bin", program or peer)
    return path.absolute() if path.exists() else None


def peer(program: Path, home: Path, *arguments: object) -> Timing:
    """Run a peer with no route out."""
    env = {"PATH": f"{program.parent}:/usr/bin:/bin", "HOME": str(home), **PEER_ENV}
    return timed(["unshare", "--net", "--map-root-user", program, *arguments], env)


def median_of(times: int, measure: Callable[[], Timing]) -> Timing:
    return middle([measure() for _ in range(times)])


def middle(timings: Sequence[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.seconds)[(len(timings) - 1) // 2]


def show(work: str, ours: Timing, theirs: Timing | None = None, target: str = "") -> None:
    line = f"{work:<58}{ours.seconds:8.3f} s {ours.peak_mb:6.0f} MB"
    if theirs:
        line += f" | peer {theirs.seconds:7.2f} s {theirs.peak_mb:6.0f} MB"
        line += f" | {theirs.seconds / ours.seconds:5.2f}× as fast"
    print(line + (f" | target: {target}" if target else ""), flush=True)


def _sample(root: int, samples: list[float], done: threading.Event) -> None:
    while not done.wait(SAMPLE_SECONDS):
        samples.append(_tree_mb(root))


def _tree_mb(pid: int) -> float:
    """Proportional set sizes, so that pages shared after a fork count once."""
    total = 0.0
    with suppress(OSError, IndexError):
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        total = int(rollup.split("\nPss:")[1].split()[0]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_tree_mb(int(child)) for child in children.read_text().split())
    return total
