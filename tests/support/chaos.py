"""Kills callers, runners and workers at random while handles take turns, then audits the result.

Workers ask for approvals and are sent messages, and half of them have a check that sends some work
back. Meanwhile the project is copied, and between the rounds it is renamed, cleaned of its reports,
and its disk is filled where the test can mount one.

The audit trusts the workers' own notes, not the ledger. For the long run:

    CHAOS_TURNS=1000 .venv/bin/pytest -s tests/faults/test_chaos.py
"""

import json
import random
import shutil
import signal
import sys
import threading
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.support.disk import fill
from tests.support.workspace import until

HANDLES, CAP = 6, 3
CHECKED = ("w0", "w1", "w2")
BACKUP = "from sqlite3 import connect as c; from sys import argv; c(argv[1]).backup(c(argv[2]))"

# The kernel's locks bear witness: one for the session, and one of CAP for the slot.
WITNESS = f"""
import fcntl, json, os, random, re, subprocess, sys, time

def lock(name):
    fd = os.open(f"{{home}}/{{name}}.lock", os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    return fd

def note(**facts):
    with open(f"{{home}}/notes.jsonl", "a") as notes:
        notes.write(json.dumps(facts | {{"pid": os.getpid(), "session": session}}) + "\\n")

while (one_at_a_time := lock("choosing")) is None:
    time.sleep(0.001)
slot = any(lock(f"slot-{{n}}") is not None for n in range({CAP}))
os.close(one_at_a_time)
"""
# A worker leaves its work in a file, and the check fails until a rework has fixed that.
CHECK = f"""
import os, sys
home, session = os.environ["HOME"], sys.argv[1]
{WITNESS}
note(checking=session, alone=lock(session) is not None, slot=slot)
work = json.load(open(f"{{home}}/{{session}}.work"))
time.sleep(random.random() * 0.2)
if work["broken"]:
    sys.exit("it is broken")
note(passed=work["turn"])
"""
WORKER = f"""{WITNESS}
def hook(event, **given):
    hooks = json.load(open(argv[argv.index("--settings") + 1])).get("hooks", {{}})
    command = hooks[event][0]["hooks"][0]["command"]
    given = json.dumps(given).encode()
    printed = subprocess.run(command, shell=True, input=given, stdout=subprocess.PIPE).stdout
    return json.loads(printed.strip() or "{{}}").get("hookSpecificOutput", {{}})

def heard(text):
    for message in re.findall(r"<message \\d+>", text):
        note(heard=message)

named = re.findall(r"<(?:task|message) \\d+>", prompt)
place = re.search(r"/(w\\d)-\\d+/\\w+-(\\d+)/", argv[argv.index("--settings") + 1])
turn, is_rework = [place[1], int(place[2])], "Your work is not done yet" in prompt
task = "digest" if "handoff digest" in prompt else "rework" if is_rework else named[-1]
note(started=task, alone=lock(session) is not None, slot=slot, resumed=resumed, turn=turn)
append(transcript, {{"type": "user", "message": {{"content": "go"}}}})
dice = random.Random(task + os.environ["CHAOS_SEED"])
if dice.random() < 0.2:
    subprocess.Popen(["sleep", "600"], start_new_session=True)
time.sleep(dice.random() * 0.15)
message = {{"id": str(os.getpid()), "usage": {{"input_tokens": 10, "output_tokens": 20}}}}
append(transcript, {{"type": "assistant", "message": message}})
note(answered=task)
heard("" if task == "digest" else prompt.rpartition("Your task follows.")[2])
if task not in ("digest", "rework") and dice.random() < 0.25:
    answer = hook("PermissionRequest", tool_name="Bash", tool_input={{"command": task}})
    if answer.get("decision", {{}}).get("behavior") == "allow":
        note(ran=task)
time.sleep(dice.random() * 0.15)
if task != "digest" and (context := hook("PostToolBatch").get("additionalContext")):
    attachment = {{"type": "hook_additional_context", "content": [context]}}
    append(transcript, {{"type": "attachment", "attachment": attachment}})
    heard(context)
if task != "digest":
    with open(f"{{home}}/{{turn[0]}}.work", "w") as work:
        json.dump({{"turn": turn, "broken": not is_rework and dice.random() < 0.4}}, work)
result(task)
"""


def _is_of_a_check(process):
    return any(part in " ".join(process.cmdline()) for part in ("check.py", "import monitor"))


class Chaos:
    def __init__(self, bridge, seed, max_resumes):
        self.bridge, self.dice, self.max_resumes = bridge, random.Random(seed), max_resumes
        self.callers, self.kills, self.over = set(), Counter(), threading.Event()
        self.accepted, self.approved, self.told = set(), set(), {}
        self.upsets, self.copying = Counter(), threading.Lock()
        self.disk = getattr(bridge, "outside", bridge.root)
        self.move_to("place-0")
        bridge.fake(WORKER)
        (bridge.home / "check.py").write_text(CHECK)
        bridge.env["CHAOS_SEED"] = str(seed)
        settings = f"max_in_flight = {CAP}\nmax_resumes = {max_resumes}\napprovals = true\n"
        (self.folder / ".phanes").mkdir(parents=True)
        (self.folder / ".phanes/bridge.toml").write_text(settings)

    def move_to(self, name):
        """`folder` is the project as this process sees it."""
        self.folder = self.disk / name
        self.bridge.env["PHANES_BRIDGE_PROJECT"] = str(self.bridge.root / name)

    def run(self, turns):
        per_round = min(max(turns // 3, 1), 100)
        for first in range(0, turns, per_round):
            self.round(range(first, min(first + per_round, turns)))
            self.upset()

    def round(self, tasks):
        self.over.clear()
        killer = threading.Thread(target=self.kill_at_random)
        killer.start()
        try:
            with ThreadPoolExecutor(HANDLES) as pool:
                list(pool.map(lambda n: self.drive(f"w{n}", tasks[n::HANDLES]), range(HANDLES)))
        finally:
            self.over.set()
            killer.join()
        names = [handle["handle"] for handle in self.bridge.json("status")["handles"]]
        while requests := [
            r for turn in self.bridge.wait(*names, code=None) for r in turn["requests"]
        ]:
            self.decide(requests[0])
        self.copy_and_use()
        until(lambda: {h["state"] for h in self.bridge.json("status")["handles"]} == {"idle"})
        until(lambda: not self.bridge.processes(), "an end to all processes")

    def upset(self):
        """The project is cleaned of its reports and renamed, and its disk is full for a while."""
        shutil.copytree(
            self.folder / "reports/bridge", self.bridge.home / "reports", dirs_exist_ok=True
        )
        shutil.rmtree(self.folder / "reports")
        self.upsets["cleaned and renamed"] += 1
        name = f"place-{self.upsets['cleaned and renamed']}"
        self.folder.rename(self.disk / name)
        self.move_to(name)
        if hasattr(self.bridge, "outside"):
            fill(self.bridge)
            assert self.bridge.refusal("ask", "w0", "<lost>", code=1)["code"] == "disk_full"
            self.bridge.run("stop", "--all")
            (self.disk / "filler").unlink()
            self.upsets["disk filled"] += 1

    def copy_and_use(self):
        """The ledger is copied as by a backup tool, and all that the copy has is stopped."""
        with self.copying:
            state = self.bridge.home / "copy/.phanes/bridge"
            (state / "locks").mkdir(parents=True)
            copier = self.bridge.at(self.bridge.root)
            copier.program = [*self.bridge.program[:-1], sys.executable, "-c", BACKUP]
            ledger = f"{self.bridge.env['PHANES_BRIDGE_PROJECT']}/.phanes/bridge/ledger.db"
            if copier.run(ledger, state / "ledger.db", code=None).returncode == 0:
                self.call("close", "--all", "--force", "--project", state.parents[1])
                self.upsets["copied"] += 1
            shutil.rmtree(state.parents[1], ignore_errors=True)

    def call(self, *args):
        """What it printed, or None if it was killed first."""
        with self.bridge.start(*args, "--json") as caller:
            self.callers.add(caller)
            printed, complaint = caller.communicate()
            self.callers.discard(caller)
        assert caller.returncode in (0, 1, 3, 4, 6, -signal.SIGKILL), (printed, complaint)
        assert "Traceback" not in complaint, complaint
        answer = json.loads(printed) if printed.endswith("\n") else None
        if answer and answer.keys() == {"error"}:
            assert answer["error"]["code"] in ("runner_failed", "request_settled"), printed
            return None
        return answer

    def drive(self, name, tasks):
        """An orchestrator that repeats an `ask` whenever it was killed before the ending."""
        for task in tasks:
            ask, turn = ["ask", name, f"<task {task}>", "--key", task], None
            if name in CHECKED:
                ask += ["--check", f'{sys.executable} -IS "$HOME/check.py" {name}']
            if task % 5 == 0 and (turn := self.call(*ask, "--wait-for", "0")):
                self.told[f"<message {task}>"] = self.call("tell", name, f"<message {task}>")
                if task % 50 == 10:
                    self.copy_and_use()
            while not turn or turn["state"] in ("queued", "running"):
                for request in turn["requests"] if turn else []:
                    self.decide(request)
                turn = self.call(*ask)
            self.accepted.add((turn["handle"], turn["turn"], f"<task {task}>"))

    def decide(self, request):
        task = request["input"]["command"]
        allow = zlib.crc32(task.encode()) % 2
        if allow:
            self.approved.add(task)
        self.call("approve" if allow else "deny", request["handle"], request["id"])

    def kill_at_random(self):
        while not self.over.wait(self.dice.random() * 0.8):
            callers = {caller.pid for caller in list(self.callers)}
            victims = {"caller": [], "runner": [], "worker": [], "hook": [], "check": []}
            for pid in self.bridge.processes():
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    if "fake-claude" in " ".join(process.cmdline()):
                        victims["worker"].append(process)
                    elif "bridge.hooks" in " ".join(process.cmdline()):
                        victims["hook"].append(process)
                    elif pid not in callers and _is_of_a_check(process):
                        victims["check"].append(process)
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
        launches = [note for note in notes if "started" in note]
        reports = [json.loads(path.read_text()) for path in bridge.home.glob("reports/*.json")]
        by_turn = {(report["handle"], report["turn"]): report for report in reports}
        usage, status = bridge.json("usage"), bridge.json("status")["handles"]
        turns = [note for note in launches if note["started"] not in ("digest", "rework")]

        assert len({(name, number) for name, number, _ in self.accepted}) == len(self.accepted)
        assert len(by_turn) == sum(handle["turn"] for handle in status), "every turn has ended"
        assert max(Counter(note["started"] for note in turns).values()) == 1, "none starts twice"
        assert all(note["alone"] for note in launches), "no session has two processes"
        assert all(note["slot"] for note in launches), "the cap holds"
        for name, number, task in self.accepted:
            report = by_turn[name, number]
            if report["state"] == "done":
                assert report["result"].split("\n\n") == [task, *["rework"] * report["reworks"]]
            else:
                assert report["result"] is None or name in CHECKED
        # A turn that was killed before the model answered is not a resume.
        sessions = Counter(note["session"] for note in notes if note.get("answered", "")[:1] == "<")
        assert max(sessions.values()) <= 1 + self.max_resumes, (
            "a generation past its limit takes no work"
        )
        self.audit_steering(notes, by_turn)
        self.audit_checks(notes, by_turn)

        transcripts = bridge.home.glob(".claude/projects/p/*.jsonl")
        answered = sum(path.read_text().count('"assistant"') for path in transcripts)
        invocations = usage["invocations"]
        assert usage["usage"]["output_tokens"] == 20 * answered, "tokens are counted once"
        assert sum(one["usage"]["output_tokens"] for one in invocations) == 20 * answered
        done = sum(one["outcome"] == "done" for one in invocations)
        assert round(usage["cost_usd"] * 100) == done, "cost is counted once"
        endings = (by_turn[name, number]["error"] or {} for name, number, _ in self.accepted)
        return {
            "turns": dict(Counter(ending.get("code", "done") for ending in endings)),
            "invocations": len(invocations),
            "recycles": len(list(bridge.home.glob("reports/*.md"))),
            "approved calls run": sum("ran" in note for note in notes),
            "messages heard": sum("heard" in note for note in notes),
            "checks": sum("checking" in note for note in notes),
            "reworks": sum(report["reworks"] for report in reports),
            "kills": dict(self.kills),
            "upsets": dict(self.upsets),
        }

    def audit_checks(self, notes, by_turn):
        runs = [note for note in notes if "checking" in note]
        assert all(note["alone"] for note in runs), "no two copies of a check run at once"
        assert all(note["slot"] for note in runs), "a check has a slot"
        passed = {tuple(note["passed"]) for note in notes if "passed" in note}
        sent = Counter(tuple(note["turn"]) for note in notes if note.get("started") == "rework")
        for turn, report in by_turn.items():
            failures = sum(not run["passed"] for run in report["checks"])
            assert sent[turn] <= report["reworks"] <= min(failures, 2), "no rework comes twice"
            if report["state"] == "done" and turn[0] in CHECKED:
                assert turn in passed, "no turn is done without a pass"
                assert sent[turn] == report["reworks"]

    def audit_steering(self, notes, by_turn):
        ran = Counter(note["ran"] for note in notes if "ran" in note)
        assert ran.keys() <= self.approved, "no call runs unapproved"
        heard = Counter(note["heard"] for note in notes if "heard" in note)
        assert max([*ran.values(), *heard.values()], default=1) == 1, "none comes twice"
        for message, accepted in self.told.items():
            if accepted and message not in heard:
                turn = by_turn[accepted["handle"], accepted["turn"]]
                said = any(message in warning["message"] for warning in turn["warnings"])
                assert said or turn["error"], "a message arrives, or its caller is told"
