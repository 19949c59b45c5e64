"""`gc`."""


def test_gc_removes_only_old_closed_handles_files_and_keeps_their_usage(project):
    for name in ("gone", "open"):
        project.ask(name, "review")
    project.run("close", "gone")
    project.rest()
    usage, folders = project.json("usage"), project.state / "handles"

    assert project.json("gc")["removed"] == []
    assert len(project.json("gc", "--older-than", "0", "--dry-run")["removed"]) == 1
    assert len(list(folders.iterdir())) == 2
    assert [one["handle"] for one in project.json("gc", "--older-than", "0")["removed"]] == ["gone"]
    assert [folder.name for folder in folders.iterdir()] == ["open-2"]
    assert project.json("usage") == usage
    assert "gc" in project.run("result", "gone", code=1).stderr
    assert (project.root / "reports/bridge/gone-1.json").exists()
    assert project.json("why", "gone")["activity"] == "idle"
    assert project.ask("gone", "again")["turn"] == 2
