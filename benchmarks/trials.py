"""Running workspace tasks: ours isolated and durable, beside rerun-bench, which is neither."""

import tempfile
from pathlib import Path

from benchmarks.measure import benchweb, middle, peer, peer_program, show

REPEATS = 5
# A verifier takes longer on work that passes, so only the first gives both sides the same job.
AGENT_OPTIONS = {
    "every trial passing": (["--agent-opt=pass_rate=1"], ["--agent-opt=pass_prob=1"]),
    "each side's default luck": ([], []),
}


def main(seed: int) -> None:
    program = peer_program("rerun-bench")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        home = scratch / "home"
        benchweb(home, "results", "list")
        simulated = ("-a", "simulated", "--agent-opt", f"seed={seed}", "-j", 2)
        for trials in (3, 30):
            timing = benchweb(home, "run", "starter", *simulated, "--trials", trials)
            show(f"run: starter, 10 tasks × {trials}", timing)
        if program is None:
            print("rerun-bench is not among the peers, so there is no comparison.")
            return
        tasks = next(program.parent.parent.glob("lib/*/site-packages/rerun_bench/_bundled_tasks"))
        mock = ("--agent", "mock", "--tasks", "all", "--runs", 10, "--jobs", 2, "--seed", seed)
        for work, (our_options, their_options) in AGENT_OPTIONS.items():
            ours, theirs = [], []
            for _ in range(REPEATS):  # in turns, so that a slow minute slows both
                ours.append(benchweb(home, "run", tasks, *simulated, *our_options, "--trials", 10))
                out = tempfile.mkdtemp(dir=scratch)
                theirs.append(peer(program, scratch, "run", *mock, *their_options, "--out", out))
            target = "0.67× (1.5× its time)"
            show(f"run: 10 tasks × 10, {work}", middle(ours), middle(theirs), target)
