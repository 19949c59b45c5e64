"""The roster of a project that Phanes itself has laid out."""

import os

import pytest

pytestmark = pytest.mark.commands_in_process

CLASS = "effort_class: baseline"


def phanes(workspace, version="3.3.1"):
    workspace.write(".phanes/config.json", {"phanesVersion": version, "projectSlug": "shop"})


def agent(workspace, name, *lines, description="Builds.", body=""):
    front = "\n".join([f"name: {name}", f"description: {description}", *lines])
    return workspace.write(f".claude/agents/{name}.md", f"---\n{front}\n---\n{body}\n")


def found(workspace, code=0):
    """The findings about files. In process there is one more, since no claude can be asked."""
    findings = workspace.json("agents", "check", code=code)["findings"]
    findings = [one for one in findings if one["file"]]
    return [(os.path.basename(one["file"]), one["level"], one["message"]) for one in findings]


def test_the_rules_bind_only_the_projects_own_agents_and_haiku_gets_no_class(bridge):
    phanes(bridge)
    paths = [
        agent(bridge, "mine", "effort: high"),
        agent(bridge, "shop-builder", "effort: high"),
        agent(bridge, "shop-scout", "model: haiku", "effort: low"),
    ]
    agent(bridge, "unparsed", 'color: "red')
    named = [name for name, *_ in found(bridge, code=1)]
    assert named == ["unparsed.md", "shop-builder.md", "shop-scout.md"]

    bridge.run("agents", "migrate")
    lines = [path.read_text().splitlines()[3:-2] for path in paths]
    assert lines == [["effort: high"], [CLASS], ["model: haiku"]]


def test_semble_is_due_by_duty(project):
    phanes(project)
    project.write(".mcp.json", {"mcpServers": {"semble": {"command": "semble"}}})
    duties = {"a": "Audits the API.", "b": "Finds every instance of a call.", "c": "Writes docs."}
    for letter, duty in duties.items():
        agent(project, f"shop-{letter}", CLASS, "tools: Read", description=duty)
    agent(project, "shop-d", CLASS, "tools: mcp__semble__search", description="Validates input.")
    assert [name for name, *_ in found(project, code=1)] == ["shop-a.md", "shop-b.md"]


def test_the_checklist_is_advice_and_no_fault(project):
    phanes(project)
    complete = {
        "architect": "End with a batch_recommendation.",
        "critic": "Self-fix at most 10 lines. Give both verdicts\nfor each step.",
        "executor": "Make a checkpoint after each step.",
        "orchestrator": "Send the look-ahead, apply the clamps and the grouping gate. Record "
        "Batch sizing:, Batch mode:, Persistence: and Effort: lines.",
        "security-reviewer": "You run once, after the Critic.",
    }
    for role in complete:
        agent(project, f"shop-{role}", CLASS, "tools: Read")
    flow = ".claude/workflows/feature.yaml"
    project.write(flow, "steps:\n  parallel:\n  - shop-critic\n  - shop-security-reviewer\n")
    advice = found(project)
    assert {level for _, level, _ in advice} == {"warning"}
    assert {name for name, *_ in advice} == {"feature.yaml", *(f"shop-{r}.md" for r in complete)}
    for lacking in ("SendMessage", "Edit", "grouping gate", "Batch mode:", "per-step verdicts"):
        assert any(lacking in message for *_, message in advice)

    for role, body in complete.items():
        agent(project, f"shop-{role}", CLASS, "tools: Edit, SendMessage", body=body)
    project.write(flow, "- shop-critic\n- shop-security-reviewer # never parallel to the critic\n")
    assert found(project) == []


def test_from_3_4_on_no_class_is_demanded_or_written_and_the_baseline_is_high(project, model):
    phanes(project, "3.4.0")
    agent(project, "shop-builder")
    agent(project, "shop-tester", "effort: high")
    assert found(project) == []
    assert project.json("agents", "migrate")["changed"] == []
    project.ask("a", "one")
    project.ask("b", "one", "--baseline", "medium")
    assert [request.effort for request in model.requests] == ["high", "medium"]


def test_the_block_of_pinned_directives_is_protected_whole(project):
    phanes(project)
    inner = "<!-- pinned:phanes -->\nA rule.\n<!-- /pinned:phanes -->"
    block = f"<!-- PINNED DIRECTIVES | keep -->\nA note.\n{inner}\n<!-- /PINNED DIRECTIVES -->"
    never_closed = "<!-- pinned:open -->\n" * 50_000
    project.write("CLAUDE.md", f"{block}\n{never_closed}")
    assert f"of which {len(block)} are protected" in project.run("doctor", code=1).stdout
