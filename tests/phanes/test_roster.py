"""The roster of a project that Phanes itself has laid out."""

import os

CLASS = "effort_class: baseline"


def phanes(bridge, version="3.3.1"):
    bridge.write(".phanes/config.json", {"phanesVersion": version, "projectSlug": "shop"})


def agent(bridge, name, *lines, description="Builds.", body=""):
    front = "\n".join([f"name: {name}", f"description: {description}", *lines])
    return bridge.write(f".claude/agents/{name}.md", f"---\n{front}\n---\n{body}\n")


def found(bridge, code=0):
    findings = bridge.json("agents", "check", code=code)["findings"]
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


def test_semble_is_due_by_duty(bridge):
    phanes(bridge)
    bridge.write(".mcp.json", {"mcpServers": {"semble": {"command": "semble"}}})
    duties = {"a": "Audits the API.", "b": "Finds every instance of a call.", "c": "Writes docs."}
    for letter, duty in duties.items():
        agent(bridge, f"shop-{letter}", CLASS, "tools: Read", description=duty)
    agent(bridge, "shop-d", CLASS, "tools: mcp__semble__search", description="Validates input.")
    assert [name for name, *_ in found(bridge, code=1)] == ["shop-a.md", "shop-b.md"]


def test_the_checklist_is_advice_and_no_fault(bridge):
    phanes(bridge)
    complete = {
        "architect": "End with a batch_recommendation.",
        "critic": "Self-fix at most 10 lines. Give both verdicts\nfor each step.",
        "executor": "Make a checkpoint after each step.",
        "orchestrator": "Send the look-ahead, apply the clamps and the grouping gate. Record "
        "Batch sizing:, Batch mode:, Persistence: and Effort: lines.",
        "security-reviewer": "You run once, after the Critic.",
    }
    for role in complete:
        agent(bridge, f"shop-{role}", CLASS, "tools: Read")
    flow = ".claude/workflows/feature.yaml"
    bridge.write(flow, "steps:\n  parallel:\n  - shop-critic\n  - shop-security-reviewer\n")
    advice = found(bridge)
    assert {level for _, level, _ in advice} == {"warning"}
    assert {name for name, *_ in advice} == {"feature.yaml", *(f"shop-{r}.md" for r in complete)}
    for lacking in ("SendMessage", "Edit", "grouping gate", "Batch mode:", "per-step verdicts"):
        assert any(lacking in message for *_, message in advice)

    for role, body in complete.items():
        agent(bridge, f"shop-{role}", CLASS, "tools: Edit, SendMessage", body=body)
    bridge.write(flow, "- shop-critic\n- shop-security-reviewer # never parallel to the critic\n")
    assert found(bridge) == []


def test_from_3_4_on_no_class_is_demanded_or_written_and_the_baseline_is_high(bridge, api):
    phanes(bridge, "3.4.0")
    agent(bridge, "shop-builder")
    agent(bridge, "shop-tester", "effort: high")
    assert found(bridge) == []
    assert bridge.json("agents", "migrate")["changed"] == []
    bridge.ask("a", "one")
    bridge.ask("b", "one", "--baseline", "medium")
    assert [request.effort for request in api.requests] == ["high", "medium"]


def test_the_block_of_pinned_directives_is_protected_whole(project):
    phanes(project)
    inner = "<!-- pinned:phanes -->\nA rule.\n<!-- /pinned:phanes -->"
    block = f"<!-- PINNED DIRECTIVES | keep -->\nA note.\n{inner}\n<!-- /PINNED DIRECTIVES -->"
    never_closed = "<!-- pinned:open -->\n" * 50_000
    project.write("CLAUDE.md", f"{block}\n{never_closed}")
    assert f"of which {len(block)} are protected" in project.run("doctor", code=1).stdout
