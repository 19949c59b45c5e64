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
    AGENT_MISSING = "agent_missing", "The agent's file is gone or no longer loads."
    API_ERROR = "api_error", "The API or the network failed, or a reply ended early."
    AUTH = "auth", "The API refused the login or the key."
    BLOCKED = "blocked", "The prompt never reached the model."
    BUDGET = "budget", "The handle's or the project's budget ran out."
    CLAUDE_ERROR = "claude_error", "`claude` reported an unknown kind of error."
    HALTED = "halted", "A hook halted the turn, or deferred a tool call."
    INTERRUPTED = "interrupted", "Another program sent INT to `claude`."
    LAUNCH_FAILED = "launch_failed", "`claude` could not start, or refused a flag."
    LOOP = "loop", "The worker repeated itself `max_repeats` times."
    MAX_TURNS = "max_turns", "The worker used up `--max-turns`."
    NO_RESULT = "no_result", "`claude` printed no result, or a cut one."
    NO_STRUCTURED_OUTPUT = "no_structured_output", "No answer fitted the schema."
    OUTPUT_LIMIT = "output_limit", "The model's last reply was cut off."
    REFUSED = "refused", "The model refused the request."
    STOPPED = "stopped", "The turn was stopped, or one that it waited for failed."
    TIMEOUT = "timeout", "The turn ran past `--timeout`."
    USAGE_LIMIT = "usage_limit", "The account reached its limit, or has no credit."

    # Bad input
    BAD_AGENT = "bad_agent", "An agent's file holds a value that is not valid."
    BAD_FILE = "bad_file", "A file can't be read, or is not valid JSON."
    BAD_FLAG = "bad_flag", "A flag for `claude` is not valid, or is not allowed."
    BAD_NAME = "bad_name", "A handle's name is not valid."
    BAD_OPTION = "bad_option", "An option has a value that is not valid."
    BAD_PROMPT = "bad_prompt", "The prompt is empty, too large or unreadable."
    BAD_SETTING = "bad_setting", "A setting is unknown, or its value is not valid."
    BAD_TEMPLATE = "bad_template", "One of the project's templates can't be read."
    CLAUDE_NOT_FOUND = "claude_not_found", "No `claude` executable was found."
    NO_DIGEST = "no_digest", "That generation has left no digest."
    UNKNOWN_HANDLE = "unknown_handle", "The project has no handle of that name."
    UNKNOWN_REQUEST = "unknown_request", "The handle has no request of that number."
    UNKNOWN_TURN = "unknown_turn", "The handle has no turn of that number."
    USAGE = "usage", "The command line is not valid."

    # Work that has not ended
    NEEDS_DECISION = "needs_decision", "A worker waits for `approve` or `deny`."
    STILL_RUNNING = "still_running", "The turn or the digest has not ended yet."

    # Refusals about handles and turns
    HANDLE_CLOSED = "handle_closed", "The handle is closed."
    LAUNCH_DIFFERS = "launch_differs", "The handle has other launch options."
    NAME_IN_USE = "name_in_use", "An open handle already has that name."
    NESTED = "nested", "A worker may not do this, or is nested too deep."
    NOTHING_TO_FORK = "nothing_to_fork", "The source of a fork has never answered."
    NOTHING_TO_RETRY = "nothing_to_retry", "The turn has neither failed nor stopped."
    ONE_TURN = "one_turn", "The handle closes after its one turn."
    OUTDATED_RUNNER = "outdated_runner", "An earlier release runs the turn."
    PRUNED = "pruned", "The answer that the call needs has been removed."
    REQUEST_SETTLED = "request_settled", "The request is decided, or has lapsed."
    SANDBOXED = "sandboxed", "The command runs in Claude Code's Bash sandbox."
    TURN_UNFINISHED = "turn_unfinished", "The handle has a turn that has not ended."

    # Refusals about changes and worktrees
    CHANGES_UNKNOWN = "changes_unknown", "The turn has no record of its changes."
    CONFLICT = "conflict", "The worktree and the project conflict."
    FOLDER_IN_USE = "folder_in_use", "Another turn is running in that folder."
    IN_THE_WAY = "in_the_way", "Other edits would be overwritten."
    NO_CONFLICT = "no_conflict", "`merge --resolve` found nothing to resolve."
    NO_GIT = "no_git", "git is missing or too old."
    NO_REPOSITORY = "no_repository", "The folder is not in a git repository."
    NO_WORKTREE = "no_worktree", "The handle has no worktree."
    SHARED_CHANGES = "shared_changes", "Another turn may have made some changes."
    UNMERGED = "unmerged", "The worktree holds work that is not merged."

    # The batch protocol
    BAD_DIFF = "bad_diff", "The diff of a self-fix can't be read."
    BAD_PLAN = "bad_plan", "The plan can't be read, or is not valid."
    BAD_REPORT = "bad_report", "The report can't be read, or is not valid."
    BATCH_FAILED = "batch_failed", "The batch has failed, and takes no more turns."
    BATCH_OPEN = "batch_open", "A batch is already open."
    BATCH_SIZE = "batch_size", "The steps don't fit the batch's size."
    CHAIN = "chain", "That role is not due for that step."
    CHAIN_UNFINISHED = "chain_unfinished", "A step's chain is not finished."
    ELEVATION = "elevation", "The rules allow no elevated effort here."
    GROUPING = "grouping", "Those steps may not share a turn."
    NO_BATCH = "no_batch", "No batch is open."
    OUTCOME_UNSTATED = "outcome_unstated", "The report states no outcome."
    PER_STEP = "per_step", "An earlier step's chain must finish first."
    PLAN_DONE = "plan_done", "Earlier batches have completed the whole plan."
    PLAN_ORDER = "plan_order", "The steps are not in the plan's order."
    REFLECT = "reflect", "Rework must go back to the same worker."
    RENEGOTIATION = "renegotiation", "The batch's size can't be changed now."
    SECURITY_GATE = "security_gate", "The security review is not due, or is done."
    SELF_FIX = "self_fix", "The rules don't allow that self-fix."
    TRIGGER_UNDISPOSED = "trigger_undisposed", "A trigger has no disposition yet."
    TURN_IN_FLIGHT = "turn_in_flight", "A turn of the batch has not ended."
    UNKNOWN_STEP = "unknown_step", "The batch has no step with that id."
    UNREVIEWED_STEP = "unreviewed_step", "The step has not passed review."

    # Storage
    DISK_FULL = "disk_full", "The disk is full."
    LEDGER_BUSY = "ledger_busy", "Another process holds the ledger's write lock."
    LEDGER_DAMAGED = "ledger_damaged", "The ledger is damaged."
    LEDGER_GONE = "ledger_gone", "The ledger was deleted or moved while in use."
    LEDGER_NEWER = "ledger_newer", "A newer release wrote the ledger."
    UPGRADE_BLOCKED = "upgrade_blocked", "A runner of an earlier release can't be ended from here."
    READ_ONLY = "read_only", "The ledger or a folder can't be written."
    STORAGE = "storage", "A file can't be used, for another reason."

    # Other failures of the bridge
    CLAUDE = "claude", "`doctor` could not run `claude`."
    FORKED = "forked", "The process forked while a thread used the ledger."
    GIT = "git", "git failed."
    INTERNAL = "internal", "The bridge has a bug."
    NO_OUTPUT = "no_output", "The answer could not be printed."
    RUNNER_FAILED = "runner_failed", "The runner keeps dying."
    STILL_ALIVE = "still_alive", "A worker's process could not be ended."
    UNSUPPORTED_SYSTEM = "unsupported_system", "This operating system is not supported."


class WarningCode(_Code):
    """Something that the caller should know, and that failed nothing."""

    # The answer
    ANSWER_UNREADABLE = "answer_unreadable", "The answer's file can't be read."
    BACKGROUND_KILLED = "background_killed", "The turn ended before its background task."
    CLAUDE_STDERR = "claude_stderr", "`claude` wrote to stderr."
    EMPTY_RESULT = "empty_result", "The answer is empty."
    MCP_FAILED = "mcp_failed", "An MCP server gave the worker no tools."
    OVER_BUDGET = "over_budget", "The last reply took the turn past its budget."
    PERMISSION_DENIED = "permission_denied", "The worker was denied a tool."
    PRUNED = "pruned", "The answer has been removed, as by `gc`."
    RECOVERED = "recovered", "`claude` left no result; the answer is from its transcript."
    REPORT_UNPUBLISHED = "report_unpublished", "The report could not be written."
    STOP_HOOK = "stop_hook", "A `Stop` hook spoke, or made the worker go on."
    TRUNCATED = "truncated", "Only a part of a long answer was printed."

    # The session, its model and its effort
    CLAUDE_MOVED = "claude_moved", "The handle's `claude` is gone, and another runs."
    EFFORT_KEPT = "effort_kept", "The live session keeps its higher effort."
    EFFORT_MISMATCH = "effort_mismatch", "The turn ran at another effort than asked."
    MODEL_CHANGED = "model_changed", "The model changed within a generation."
    SESSION_MISMATCH = "session_mismatch", "The result names another session."

    # Agent files and Claude Code's settings
    AGENT_CHANGED = "agent_changed", "The agent's file was edited since the spawn."
    AGENT_EFFORT = "agent_effort", "The agent's own `effort:` is not used."
    AGENT_MISREAD = "agent_misread", "The agent's frontmatter is read only in part."
    API_KEY_BILLED = "api_key_billed", "An API key is billed, not the subscription."
    CLASS_UNREAD = "class_unread", "The agent's effort class could not be read."
    EFFORT_OVERRIDDEN = "effort_overridden", "A variable overrides the handle's effort."
    SESSION_NOT_KEPT = "session_not_kept", "A variable stops sessions being saved."
    SETTINGS_IGNORED = "settings_ignored", "`claude` ignores a settings file, or a part."

    # Approvals and messages
    APPROVALS_UNAVAILABLE = "approvals_unavailable", "Nothing can wait for an approval here."
    DECISION_LOST = "decision_lost", "The worker never got your decision."
    MESSAGE_DROPPED = "message_dropped", "The turn ended, and a message was not sent."
    MESSAGE_QUEUED = "message_queued", "The turn ended, so a message became a turn."
    MESSAGE_WAITS = "message_waits", "The message waits for the turn's end."
    REASON_UNSENT = "reason_unsent", "The request was decided, so the reason was not sent."
    REQUEST_LAPSED = "request_lapsed", "A request was denied, as nobody decided it."

    # Changes and worktrees
    CHANGES_UNKNOWN = "changes_unknown", "The turn's changes could not be read."
    LEFT_OPEN = "left_open", "The handle stays open, as its worktree is needed."
    SHARED_CHANGES = "shared_changes", "Some changes may be another turn's."
    WORKTREE_LACKS = "worktree_lacks", "The worktree lacks some of your files."

    # The call: its input, repeats and forks
    EMPTY_INPUT = "empty_input", "A part of the prompt was empty."
    FORK_OF_BUSY = "fork_of_busy", "The fork's source was in mid-turn."
    FORK_OF_RETIRED = "fork_of_retired", "The source's session had retired."
    FORK_WAITS = "fork_waits", "The fork waits for its source's first answer."
    JOINED = "joined", "The call joined a turn that was already there."
    KEY_REUSED = "key_reused", "The `--key` was used before, with another prompt."
    PREFIX_CHANGED = "prefix_changed", "The fork shares no cache with its source."
    REPEATED = "repeated", "The same prompt was sent a moment ago."
    RESTRICTION_LIFTED = "restriction_lifted", "The fork lacks a restriction of its source."
    SPAWNED_AFRESH = "spawned_afresh", "`ask` started a new worker under a closed name."
    STDIN_IGNORED = "stdin_ignored", "Piped input was not read."

    # The batch protocol
    ALREADY_COMPLETED = "already_completed", "Earlier batches completed some steps."
    CLAMPED = "clamped", "The rules keep the batch at its size."
    NO_CHANGES = "no_changes", "The executor changed no file."
    NO_ROLE = "no_role", "The batch does not count a turn with no role."
    OUTCOME_ASSUMED = "outcome_assumed", "The report states no outcome."
    OUTSIDE_STEPS = "outside_steps", "The turn changed files outside its steps."
    PHANES_CONFIG = "phanes_config", "Phanes's configuration can't be read."
    PHANES_VERSION = "phanes_version", "The bridge doesn't know this Phanes release."
    PLAN_CHANGED = "plan_changed", "The plan's file changed since `batch open`."
    PLAN_IGNORED = "plan_ignored", "A part of the plan was not used."
    RECOMMENDATION_IGNORED = "recommendation_ignored", "A recommended size was not applied."
    REFUSED = "refused", "The rules refused a part of the command."
    RENEGOTIATED = "renegotiated", "The batch's size was changed."
    REPORT = "report", "A report has a remark for the orchestrator."
    RETIRE_NOTICE = "retire_notice", "An agent in the orchestrator's session must retire."
    SELF_FIX_EXCEEDED = "self_fix_exceeded", "A reviewer fixed more than it may."
    SELF_FIX_LARGE = "self_fix_large", "A self-fix is larger than a trivial one."
    SELF_FIX_UNCERTAIN = "self_fix_uncertain", "A self-fix may be another turn's work."
    T3_NOT_ALONE = "t3_not_alone", "A T3 step shares its batch with others."
    UNKNOWN_AGENT = "unknown_agent", "No agent of that name was found."
    VISUAL_UNVERIFIED = "visual_unverified", "The visual check verified nothing."
