"""The points at which a test can kill or hold a process, by name.

Only this table knows the code.
"""

POINTS = {
    "file written": "bridge.util.atomic_write:write_whole",
    "runner started": "bridge.runner.start:start_runner",
    "runner's first step": "bridge.runner.loop:run",
    "answer printed": "bridge.cli.render.output:content",
    "process held": "bridge.system.gate:hold",
    "process released": "bridge.system.gate:HeldProcess.release",
    "invocation settled": "bridge.invocation.settle:settle",
    "check made due": "bridge.checks.verdict:await_check",
    "check prepared": "bridge.checks.run:prepare",
    "check held": "bridge.checks.run:hold",
    "command collected": "bridge.supervision.shell_command:collect",
    "check's files put back": "bridge.checks.written_files:deal_with",
    "check concluded": "bridge.checks.verdict:conclude",
    "report published": "bridge.store.files:publish",
    "generation retired": "bridge.lifecycle.generations:retire",
    "digest taken": "bridge.lifecycle.handoff:take_answer",
    "file renamed": "os:rename",
    "lock released": "bridge.system.locks:Lock.release",
    "tree ended": "bridge.system.tree:Tree.end",
}
