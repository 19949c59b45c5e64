"""Whether `claude` would still run a handle as it was spawned. Asked before each invocation."""

from bridge.invocation.jobs import AnyJob
from bridge.rules.endings import Code, Fault, TurnWarning
from bridge.store.reader import Reader


def check(ledger: Reader, job: AnyJob) -> Fault | list[TurnWarning]:
    """Why the job must not be launched, or else what its caller should know."""
    profile = job.handle.profile
    if not profile.agent_file:
        return []
    from bridge.claude.agents import agent_now

    agent = agent_now(profile)
    if isinstance(agent, str):
        return Fault(Code.AGENT_MISSING, f"the agent file {profile.agent_file} {agent}")
    if agent.checksum == profile.agent_checksum:
        return []
    changed = f"{profile.agent_file} has changed since the spawn: so may model and tools"
    return [TurnWarning("agent_changed", changed)]
