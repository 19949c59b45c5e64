"""Every warning code, with its meaning."""

from bridge.model.codes.code import Code


class WarningCode(Code):
    """Something that the caller should know, and that failed nothing."""

    # The answer
    BACKGROUND_KILLED = (
        "background_killed",
        "The turn ended before one of its background tasks did.",
    )
    CLAUDE_STDERR = (
        "claude_stderr",
        "`claude` wrote to stderr. The same notice is given only once for a handle.",
    )
    EMPTY_RESULT = "empty_result", "The worker called tools, and its answer is empty."
    MCP_FAILED = (
        "mcp_failed",
        "An MCP server of the settings gave no tools. Claude Code 2.1.220 doesn't record this.",
    )
    OVER_BUDGET = "over_budget", "The last reply took the turn past its budget. The answer stands."
    PERMISSION_DENIED = (
        "permission_denied",
        "The worker was denied a call: one that you forbid, or one that writes no file.",
    )
    RECOVERED = "recovered", "`claude` left no result; the answer is from its transcript."
    REPORT_UNPUBLISHED = (
        "report_unpublished",
        "The report could not be written. The answer is safe in the ledger's folder.",
    )
    STOP_HOOK = (
        "stop_hook",
        "A `Stop` hook gave a message, or made the worker continue. Anything that the worker then"
        " said follows the answer.",
    )
    TRUNCATED = "truncated", "Only a part of a long answer was printed."

    # The session, its model and its effort
    CLAUDE_MOVED = (
        "claude_moved",
        "The handle's `claude` is gone, so another one from PATH is used.",
    )
    EFFORT_KEPT = (
        "effort_kept",
        "The call asked for a lower effort than that of the live session, which is kept.",
    )
    EFFORT_MISMATCH = "effort_mismatch", "The turn ran at another effort than it was launched with."
    DIGEST_FROM_LEDGER = (
        "digest_from_ledger",
        "The last session wrote no digest, so one made from the ledger stands in for it.",
    )
    MODEL_CHANGED = (
        "model_changed",
        "The model changed within a generation, as after a silent fallback.",
    )
    SESSION_MISMATCH = (
        "session_mismatch",
        "The result names another session, so the generation retires as `lost`.",
    )

    # Agent files and Claude Code's settings
    AGENT_CHANGED = (
        "agent_changed",
        "The agent's file was edited since the spawn, and still has its limits.",
    )
    AGENT_EFFORT = "agent_effort", "An effort class decides, so the agent's `effort:` doesn't."
    AGENT_MISREAD = (
        "agent_misread",
        "The agent's frontmatter is read only in part, and it has no restriction.",
    )
    API_KEY_BILLED = "api_key_billed", "An API key is billed, not the subscription."
    SESSION_NOT_KEPT = (
        "session_not_kept",
        "Managed settings keep sessions from being saved, so none can be resumed.",
    )
    SETTINGS_IGNORED = (
        "settings_ignored",
        "A settings file or a part of one has no effect. No restriction is lost by that.",
    )

    # Approvals and messages
    DECISION_LOST = "decision_lost", "The worker never got your decision."
    MESSAGE_DROPPED = (
        "message_dropped",
        "A `stop` or a close came before a message had arrived, so that was not sent.",
    )
    MESSAGE_QUEUED = (
        "message_queued",
        "The turn ended before it got a message, which became a new turn.",
    )
    MESSAGE_WAITS = (
        "message_waits",
        "The message can't arrive in mid-turn, or its turn failed first. It is sent afterwards.",
    )
    REASON_UNSENT = (
        "reason_unsent",
        "The request was denied already, so your new reason was not sent.",
    )
    REQUEST_LAPSED = "request_lapsed", "A request was denied, because nobody decided it in time."

    # Changes and worktrees
    CHANGES_UNKNOWN = "changes_unknown", "The turn's changes could not be read."
    CHECK_WROTE = "check_wrote", "Files changed during the check. In a worktree they were put back."
    LEFT_OPEN = (
        "left_open",
        "The handle stays open, because its worktree is in use or has unmerged work.",
    )
    SHARED_CHANGES = "shared_changes", "Some changes may be another turn's."
    WORK_SAVED = "work_saved", "Files that only a worktree had were saved. It says where."
    WORKTREE_LACKS = (
        "worktree_lacks",
        "The worktree lacks some of your files, which are too large or outside git.",
    )

    # The call: its input, repeats and forks
    FORK_OF_BUSY = "fork_of_busy", "The fork's source was in mid-turn."
    FORK_OF_RETIRED = (
        "fork_of_retired",
        "The source had no live session, so the fork starts from its handoff or from nothing.",
    )
    FORK_WAITS = "fork_waits", "The fork waits for its source's first answer."
    PREFIX_CHANGED = "prefix_changed", "The fork shares no cache with its source."
    REPEATED = (
        "repeated",
        "An uncollected turn has the same prompt, but this call could not join it.",
    )
    RESTRICTION_LIFTED = "restriction_lifted", "The fork lacks a restriction of its source."

    # Task files
    PARALLEL_CAPPED = "parallel_capped", "The setting `max_in_flight` is lower than `parallel`."
    UNCOMMITTED_WORK = "uncommitted_work", "A run's branch starts without your uncommitted work."

    # The batch protocol
    ALREADY_COMPLETED = (
        "already_completed",
        "Earlier batches completed some steps of this plan, which `--continue` leaves out.",
    )
    CLAMPED = "clamped", "A rule keeps the batch at its size, despite the recommendation."
    NO_ROLE = "no_role", "The batch does not count a turn with no role."
    OUTCOME_ASSUMED = "outcome_assumed", "`batch record` had no report, so a pass is assumed."
    OUTSIDE_STEPS = "outside_steps", "The turn changed files outside its steps."
    PHANES_CONFIG = "phanes_config", "Phanes's configuration can't be read."
    PHANES_VERSION = (
        "phanes_version",
        "The project has another Phanes release than the one whose rules the batch follows.",
    )
    PLAN_CHANGED = "plan_changed", "The plan's file changed since `batch open`."
    PLAN_IGNORED = "plan_ignored", "A part of the plan was not used."
    RECOMMENDATION_IGNORED = "recommendation_ignored", "A recommended size was not applied."
    REFUSED = "refused", "Both elevations are spent, so the agent was not elevated."
    RENEGOTIATED = (
        "renegotiated",
        "Another size was recommended for the batch. The message says what came of it.",
    )
    REPORT = "report", "A turn's report has a fault or a gap, or a failed turn was not counted."
    RETIRE_NOTICE = (
        "retire_notice",
        "An agent that the orchestrator runs itself has reached its resume limit, and must retire.",
    )
    SELF_FIX_EXCEEDED = (
        "self_fix_exceeded",
        "A reviewer fixed more than it may, so its review counts as `fix_required`.",
    )
    SELF_FIX_LARGE = "self_fix_large", "A self-fix is larger than a trivial one."
    SELF_FIX_UNCERTAIN = (
        "self_fix_uncertain",
        "Files changed during a review, but another turn may have changed them.",
    )
    T3_NOT_ALONE = "t3_not_alone", "A T3 step shares its batch with others."
    UNKNOWN_AGENT = (
        "unknown_agent",
        "The elevated name is not a role, an open handle or a handle's agent.",
    )
    VISUAL_UNVERIFIED = (
        "visual_unverified",
        "The visual check reported `VISUAL: UNVERIFIED`, which the receipt lists as a blocker.",
    )
