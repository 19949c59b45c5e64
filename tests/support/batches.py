"""An orchestrator that takes every turn in its own session, on the use cases behind the CLI."""

import json

from bridge import Bridge
from bridge.callers.caller import locate
from bridge.phanes import referee
from bridge.runner.open_ledger import open_ledger


def step(id, tier="T2", **more):
    return {
        "id": id,
        "phase": "1",
        "tier": tier,
        "summary": f"Do {id}",
        "files": [f"{id}.py"],
    } | more


def verdicts(steps, failing=()):
    def pair(id):
        return {"spec_compliance": "pass", "quality": "fix_required" if id in failing else "pass"}

    return {"verdicts": {id: pair(id) for id in steps}}


def as_report(data):
    return f'I read {{"some": "json"}} on the way.\n\n```json\n{json.dumps(data)}\n```\n'


def diff_of(lines, name="code.py"):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1,{lines + 1} @@\n x\n" + "+y\n" * lines


def phanes_report(prose="Done.", **keys):
    closing = {"report_path": "reports/r.md", "summary": "Done.", "next_agent": "final"} | keys
    return f"{prose}\n{json.dumps(closing, indent=1)}\n"


def codes(batch):
    return [warning.code for warning in batch["warnings"]]


class Orchestrator:
    def __init__(self, root):
        self.root = root
        self.caller = locate(str(root), str(root), {})

    def __getattr__(self, name):
        return lambda *args, **more: getattr(referee, name)(self.caller, *args, **more)

    def write(self, name, text):
        (self.root / name).write_text(text)
        return name

    def open(self, *steps, size=None, strict=False, continuing=False, **plan):
        file = self.write("plan.json", json.dumps({"steps": steps, **plan}))
        return self.open_batch(file, size or min(len(steps), 3), None, strict, continuing)

    def record(self, role, steps, failing=(), report=None, agent=None):
        report = verdicts(steps.split(","), failing) if report is None else report
        return self.record_turn(
            role, steps, agent or role, self.write("report.md", as_report(report))
        )

    def hand_in(self, role, text, agent=None, **options):
        """Record this text as the report on the steps that are due."""
        return self.record_turn(role, None, agent, self.write("report.md", text), **options)

    def reach(self, role):
        """Pass every turn until that role is due."""
        while role not in dict(due := self.due()):
            self.record(*due[0])

    def due(self):
        return [(turn["role"], ",".join(turn["steps"])) for turn in self.status()["due"]]

    def finish(self):
        """Pass every turn that comes due. Returns them."""
        taken = []
        while due := self.due():
            self.record(*due[0])
            taken.append(due[0])
        return taken

    def close(self, early=False):
        for one in self.status()["undisposed"]:
            self.trigger(one["step"], one["letter"], None, "not needed")
        return self.close_batch(early, None)


class Delegator(Orchestrator):
    """One that also has bridge turns, whose answers and changes a test chooses."""

    def __init__(self, workspace):
        super().__init__(workspace.root)
        self.workspace, self.bridge = workspace, Bridge(workspace.root, env=workspace.env)

    def delegate(self, role, answer, **columns):
        """The batch after that turn. `columns` are set in its row before the referee reads it."""
        self.workspace.model.queue(answer)
        number = self.bridge.spawn(role, "Go on.", role=role).turn
        self.workspace.rest()
        with open_ledger(self.caller.project) as ledger, ledger.write() as tx:
            tx.update(tx.find_turn(role, number), **{"changes": None} | columns)
        self.bridge.wait(role)
        self.bridge.close(role)
        return self.status()
