"""Kills callers, runners and workers at random while handles take turns, then audits the result.

The audit trusts the workers' own notes, not the ledger. For the long run:

    CHAOS_TURNS=1000 .venv/bin/pytest -s tests/faults/test_chaos.py
"""

import json
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.support.workspace import until

HANDLES, CAP = 6, 3

# The kernel's locks bear witness: one for the session, and one of CAP for the slot.
WORKER = f"""
import fcntl, random, re, subprocess

def lock(name):
    fd = os.open(f"{{home}}/{{name}}.lock", os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    return fd

def note(**facts):
    append(f"{{home}}/notes.jsonl", facts | {{"pid": os.getpid(), "session": session}})

while (one_at_a_time := lock("choosing")) is None:
    time.sleep(0.001)
slot = any(lock(f"slot-{{n}}") is not None for n in range({CAP}))
os.close(one_at_a_time)
task = "digest" if "handoff digest" in prompt else re.findall(r"<task \\d+>", prompt)[-1]
note(started=task, alone=lock(session) is not None, slot=slot, resumed=resumed)
dice = random.Random(task + session)
if dice.random() < 0.2:
    subprocess.Popen(["sleep", "600"], start_new_session=True)
time.sleep(dice.random() * 0.15)
message = {{"id": str(os.getpid()), "usage": {{"input_tokens": 10, "output_tokens": 20}}}}
append(transcript, {{"type": "assistant", "message": message}})
time.sleep(dice.random() * 0.15)
result(task)
"""


class Chaos:
    def __init__(self, bridge, seed):
        self.bridge, self.dice = bridge, random.Random(seed)
        self.callers, self.kills, self.over = set(), Counter(), threading.Event()
        self.accepted = set()
        bridge.fake(WORKER)
        bridge.write(".phanes/bridge.toml", f"max_in_flight = {CAP}\nmax_resumes = 3\n")

    def run(self, turns):
        killer = threading.Thread(target=self.kill_at_random)
        killer.start()
        try:
            with ThreadPoolExecutor(HANDLES) as pool:
                list(pool.map(lambda n: self.drive(n, range(n, turns, HANDLES)), range(HANDLES)))
        finally:
            self.over.set()
            killer.join()
        names = [handle["handle"] for handle in self.bridge.json("status")["handles"]]
        self.bridge.run("wait", *names, code=None)
        until(lambda: {h["state"] for h in self.bridge.json("status")["handles"]} == {"idle"})
        until(lambda: not self.bridge.processes(), "an end to all processes")

    def drive(self, number, tasks):
        """An orchestrator that repeats an `ask` whenever it was killed before the ending."""
        for task in tasks:
            printed = ""
            while not printed.endswith("\n") or "turn" not in (turn := json.loads(printed)):
                with self.bridge.start("ask", f"w{number}", f"<task {task}>", "--json") as caller:
                    self.callers.add(caller)
                    printed, complaint = caller.communicate()
                    self.callers.discard(caller)
                assert caller.returncode in (0, 1, -signal.SIGKILL), (printed, complaint)
                assert '"turn"' in printed or not printed or "runner_failed" in printed, printed
            self.accepted.add((turn["handle"], turn["turn"], f"<task {task}>"))

    def kill_at_random(self):
        while not self.over.wait(self.dice.random() * 0.3):
            callers = {caller.pid for caller in list(self.callers)}
            victims = {"caller": [], "runner": [], "worker": []}
            for pid in self.bridge.processes():
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    if "fake-claude" in " ".join(process.cmdline()):
                        victims["worker"].append(process)
                    elif process.name() != "sleep":
                        victims["caller" if pid in callers else "runner"].append(process)
            everything = self.dice.random() < 0.05
            for kind in victims if everything else [self.dice.choice(list(victims))]:
                self.dice.shuffle(victims[kind])
                for process in victims[kind][: None if everything else 1]:
                    with suppress(psutil.Error):
                        process.kill()
                        self.kills[kind] += 1

    def audit(self):
        bridge = self.bridge
        notes = [
            json.loads(line) for line in (bridge.home / "notes.jsonl").read_text().splitlines()
        ]
        reports = [json.loads(p.read_text()) for p in bridge.root.glob("reports/bridge/*.json")]
        by_turn = {(report["handle"], report["turn"]): report for report in reports}
        usage, status = bridge.json("usage"), bridge.json("status")["handles"]
        starts = Counter(note["started"] for note in notes if note["started"] != "digest")

        assert by_turn.keys() == {(name, number) for name, number, _ in self.accepted}, "one each"
        assert len(by_turn) == sum(handle["turn"] for handle in status), "every turn has ended"
        assert max(starts.values()) == 1, "no turn starts twice"
        assert all(note["alone"] for note in notes), "no session has two processes"
        assert all(note["slot"] for note in notes), "the cap holds"
        for name, number, task in self.accepted:
            report = by_turn[name, number]
            assert report["result"] == (task if report["state"] == "done" else None)
        sessions = Counter(n["session"] for n in notes if n["started"] != "digest")
        assert max(sessions.values()) <= 1 + 3, "a generation past its limit takes no work"

        transcripts = bridge.home.glob(".claude/projects/p/*.jsonl")
        answered = sum(len(path.read_text().splitlines()) for path in transcripts)
        invocations = usage["invocations"]
        assert usage["usage"]["output_tokens"] == 20 * answered, "tokens are counted once"
        assert sum(one["usage"]["output_tokens"] for one in invocations) == 20 * answered
        done = sum(one["outcome"] == "done" for one in invocations)
        assert round(usage["cost_usd"] * 100) == done, "cost is counted once"
        return {
            "turns": dict(Counter((r["error"] or {}).get("code", "done") for r in reports)),
            "invocations": len(invocations),
            "recycles": len(list(bridge.root.glob("reports/bridge/*.md"))),
            "kills": dict(self.kills),
        }
