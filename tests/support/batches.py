"""An orchestrator that takes every turn in its own session, on the use cases behind the CLI."""

import json

from bridge.caller import locate
from bridge.phanes import referee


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


class Orchestrator:
    def __init__(self, root):
        self.root = root
        self.caller = locate(str(root), str(root), {}, may_fork=False)

    def __getattr__(self, name):
        return lambda *args: getattr(referee, name)(self.caller, *args)

    def write(self, name, text):
        (self.root / name).write_text(text)
        return name

    def open(self, *steps, size=None, **plan):
        file = self.write("plan.json", json.dumps({"steps": steps, **plan}))
        return self.open_batch(file, size or min(len(steps), 3), None)

    def record(self, role, steps, failing=(), report=None, agent=None):
        report = verdicts(steps.split(","), failing) if report is None else report
        return self.record_turn(
            role, steps, agent or role, self.write("report.md", as_report(report))
        )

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
