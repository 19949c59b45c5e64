"""Every error code and warning code, with its meaning. A code equals its plain string."""

from enum import StrEnum
from typing import Self


class _Code(StrEnum):
    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        code = str.__new__(cls, value)
        code._value_ = value
        code.meaning = meaning
        return code

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """Read a code that is no longer listed, since a stored turn keeps the codes that it had."""
        if not isinstance(value, str):
            return None
        code = str.__new__(cls, value)
        code._name_, code._value_, code.meaning = value.upper(), value, ""
        return code


class ErrorCode(_Code):
    """Why a command failed, or why a turn did."""

    # Why a turn failed or was stopped
    ACCOUNT_CHANGED = (
        "account_changed",
        "The conversation would go to another API, or be billed to another kind of login.",
    )
    AGENT_MISSING = (
        "agent_missing",
        "The agent's file is gone or no longer loads, so the worker would have every tool.",
    )
    API_ERROR = (
        "api_error",
        "The API or the network failed, or a reply broke off with no reason given.",
    )
    AUTH = "auth", "The API answered 401 or 403, nobody is logged in, or the account is disabled."
    BLOCKED = "blocked", "The prompt never reached the model, as when a hook blocks it."
    BUDGET = "budget", "The handle's `--max-cost` or the project's `budget` is used up."
    CHECK_FAILED = "check_failed", "The `--check` command did not pass, also after any reworks."
    CLAUDE_ERROR = (
        "claude_error",
        "`claude` reported an error or an ending that the bridge doesn't know.",
    )
    HALTED = (
        "halted",
        "A hook halted the turn, or deferred a tool call. The message has its reason.",
    )
    INTERRUPTED = "interrupted", "Another program sent INT to `claude`."
    LAUNCH_FAILED = (
        "launch_failed",
        "The turn could not start: `claude` refused a flag, or its folder or worktree is "
        "unusable, for example.",
    )
    LOOP = "loop", "The worker repeated itself `max_repeats` times."
    MAX_TURNS = "max_turns", "The worker used up `--max-turns`."
    NO_RESULT = (
        "no_result",
        (
            "`claude` left no complete result that could be read and kept, or the model neither "
            "answered nor called a tool."
        ),
    )
    NO_STRUCTURED_OUTPUT = (
        "no_structured_output",
        "The handle has a schema, and the worker gave no answer that fits it.",
    )
    OPTION_UNAVAILABLE = (
        "option_unavailable",
        "The worker can't have the model, effort, folder, plugin, MCP server or approvals that "
        "were asked for.",
    )
    OUTPUT_LIMIT = "output_limit", "The model's last reply was cut off."
    PERMISSION_MISSING = (
        "permission_missing",
        "The worker lacked the permission to write a file, yet answered. The answer is kept.",
    )
    PROTECTED_CHANGED = "protected_changed", "A file that `--protect` names is not as it was."
    REFUSED = "refused", "The model refused the request."
    RESTRICTION_LOST = (
        "restriction_lost",
        "A restriction in the settings or in the agent's file would not hold.",
    )
    STOPPED = (
        "stopped",
        "The turn was stopped or interrupted, or a turn that it waited for did not finish.",
    )
    TIMEOUT = "timeout", "The turn ran past `--timeout`."
    USAGE_LIMIT = "usage_limit", "The account has reached its usage limit, or has no credit."

    # Bad input
    BAD_AGENT = (
        "bad_agent",
        "An agent's file can't be read, or a key is invalid or needs an option.",
    )
    BAD_FILE = "bad_file", "A file can't be read, or its content is not valid."
    BAD_FLAG = "bad_flag", "A flag for `claude` is not valid, or is not allowed."
    BAD_NAME = "bad_name", "A handle's name is not valid."
    BAD_OPTION = (
        "bad_option",
        "An option is unknown, has an invalid value, or doesn't fit the other options.",
    )
    BAD_PROMPT = "bad_prompt", "The prompt is missing, empty, too large or unreadable."
    BAD_SETTING = (
        "bad_setting",
        "A setting is unknown or invalid, or the settings file can't be read.",
    )
    BAD_TEMPLATE = "bad_template", "One of the project's templates can't be read."
    CLAUDE_NOT_FOUND = "claude_not_found", "No `claude` executable was found."
    NO_DIGEST = "no_digest", "That generation has left no digest."
    UNKNOWN_HANDLE = "unknown_handle", "The project has no handle of that name."
    UNKNOWN_REQUEST = "unknown_request", "The handle has no request of that number."
    UNKNOWN_TURN = "unknown_turn", "The handle has no turn of that number."
    USAGE = "usage", "The command line or the call's arguments are not valid."

    # Work that has not ended
    NEEDS_DECISION = "needs_decision", "A worker waits for `approve` or `deny`."
    STILL_RUNNING = "still_running", "The turn or the digest has not ended yet."

    # Refusals about handles and turns
    HANDLE_CLOSED = "handle_closed", "The handle is closed."
    LAUNCH_DIFFERS = (
        "launch_differs",
        "The open handle was spawned with other launch options than this call gives.",
    )
    NAME_IN_USE = "name_in_use", "An open handle already has that name."
    NESTED = "nested", "A worker gave a command that it may not give in its own project."
    NOTHING_TO_FORK = "nothing_to_fork", "The source of a fork has never answered."
    NOTHING_TO_RETRY = "nothing_to_retry", "The turn has neither failed nor stopped."
    ONE_TURN = "one_turn", "The handle closes after its one turn."
    PRUNED = "pruned", "An answer or snapshot that was needed has been removed, as by `gc`."
    REPEAT_DIFFERS = (
        "repeat_differs",
        "The call repeats a turn, by its `--key` or its prompt, but asks for something else.",
    )
    REQUEST_SETTLED = "request_settled", "The request has already been decided, or has lapsed."
    SANDBOXED = (
        "sandboxed",
        "The command runs in Claude Code's Bash sandbox, where a worker would die with it.",
    )
    TURN_UNFINISHED = "turn_unfinished", "The handle has a turn that has not ended."

    # Refusals about changes and worktrees
    CHANGES_UNKNOWN = "changes_unknown", "The turn has no record of its changes."
    CONFLICT = "conflict", "The worktree's changes conflict with the project's."
    BRANCH_CHANGED = "branch_changed", "You have switched branch, or are in a rebase or a merge."
    FOLDER_IN_USE = "folder_in_use", "Another handle's turn is working in that folder."
    INCOMPLETE = "incomplete", "Only a part could be undone or merged."
    IN_THE_WAY = (
        "in_the_way",
        "`undo` or `merge` can't write a file safely, as when it has other edits.",
    )
    NO_CONFLICT = "no_conflict", "`merge --resolve` found nothing to resolve."
    NO_GIT = "no_git", "git is missing or too old."
    NO_MERGE = "no_merge", "The handle has no merge to take back."
    NO_REPOSITORY = "no_repository", "The folder is not in a git repository."
    NO_WORKTREE = (
        "no_worktree",
        "The handle has no worktree, or the worktree that the command needs is gone.",
    )
    SHARED_CHANGES = (
        "shared_changes",
        "`undo` could also undo your own changes, or those of a turn that ran at the same time.",
    )
    UNMERGED = "unmerged", "The worktree holds work that is not merged."

    # The batch protocol
    BAD_DIFF = (
        "bad_diff",
        "A self-fix's diff can't be read, is not a unified diff, or changes no line.",
    )
    BAD_PLAN = "bad_plan", "The plan can't be read, or is not valid."
    BAD_REPORT = (
        "bad_report",
        "The report is missing, unreadable or invalid, or it contradicts `--outcome`.",
    )
    BATCH_FAILED = "batch_failed", "The batch has failed, and takes no more turns."
    BATCH_OPEN = "batch_open", "A batch is already open."
    BATCH_SIZE = "batch_size", "The batch's size is out of range, or the step is not in this batch."
    CHAIN = "chain", "The step's chain has no such role, or that role is not due."
    CHAIN_UNFINISHED = "chain_unfinished", "A step's chain is not finished."
    ELEVATION = (
        "elevation",
        "No elevation covers that effort, or the trigger already has a disposition.",
    )
    GROUPING = "grouping", "A grouped batch must run that role once, over all its steps together."
    NO_BATCH = "no_batch", "No batch is open, or the turn's batch is closed."
    OUTCOME_UNSTATED = (
        "outcome_unstated",
        "The batch is strict, and neither the report nor `--outcome` states an outcome.",
    )
    PER_STEP = "per_step", "The batch is per-step, so an earlier step's chain must finish first."
    PLAN_DONE = "plan_done", "Earlier batches have completed the whole plan."
    PLAN_ORDER = "plan_order", "The executor must apply the steps in the plan's order."
    REFLECT = "reflect", "Rework must go back to the same worker."
    RENEGOTIATION = (
        "renegotiation",
        "The batch's size has been renegotiated already, or it is too late for that size.",
    )
    SECURITY_GATE = (
        "security_gate",
        "The critic has not passed the step yet, or the step has had its security review.",
    )
    SELF_FIX = "self_fix", "The rules don't allow that self-fix."
    TRIGGER_UNDISPOSED = "trigger_undisposed", "A trigger has no disposition yet."
    TURN_IN_FLIGHT = "turn_in_flight", "A turn of the batch has not ended."
    UNKNOWN_STEP = "unknown_step", "The plan has no step with that id."
    UNREVIEWED_STEP = "unreviewed_step", "The step has not passed review."

    # Storage
    DISK_FULL = "disk_full", "The disk is full."
    LEDGER_BUSY = "ledger_busy", "Another process held the ledger's write lock for too long."
    LEDGER_DAMAGED = "ledger_damaged", "The ledger is damaged."
    LEDGER_GONE = "ledger_gone", "The ledger was deleted or moved while in use."
    LEDGER_NEWER = "ledger_newer", "A newer release wrote the ledger."
    UPGRADE_BLOCKED = "upgrade_blocked", "A runner of an earlier release can't be ended from here."
    READ_ONLY = "read_only", "The ledger or a folder can't be written."
    STORAGE = (
        "storage",
        "A file or the ledger can't be used, for a reason that has no code of its own.",
    )

    # Other failures of the bridge
    CLAUDE = "claude", "`doctor` could not run `claude`."
    FORKED = "forked", "The process was forked while another thread was using a `Bridge`."
    GIT = "git", "git failed."
    INTERNAL = "internal", "The bridge has a bug."
    NO_OUTPUT = (
        "no_output",
        "`result --raw` has nothing to print: `claude` never ran, or `gc` has removed its output.",
    )
    RUNNER_FAILED = "runner_failed", "The runner keeps dying."
    STILL_ALIVE = "still_alive", "A worker's process could not be ended."
    UNSUPPORTED_SYSTEM = (
        "unsupported_system",
        "The operating system or its SQLite is not supported.",
    )


class WarningCode(_Code):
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
        "The turn ended before it got a message, which was not sent.",
    )
    MESSAGE_QUEUED = (
        "message_queued",
        "The turn ended before it got a message, which became a new turn.",
    )
    MESSAGE_WAITS = (
        "message_waits",
        "The message can't arrive in mid-turn, so it will become a turn afterwards.",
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
    STDIN_IGNORED = "stdin_ignored", "Piped input came too late to be sent, so the turn exits 1."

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
