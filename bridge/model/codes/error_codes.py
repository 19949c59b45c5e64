"""Every error code, with its meaning."""

from bridge.model.codes.code import Code


class ErrorCode(Code):
    """Why a command failed, or why a turn did."""

    # Why a turn failed or was stopped
    ACCOUNT_CHANGED = (
        "account_changed",
        "The conversation would go to another API, or be billed to another login.",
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
    BUDGET = (
        "budget",
        "The handle's `--max-cost`, or the project's or the run's `budget`, is used up.",
    )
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
        "A restriction of the settings or of the agent would not hold, or a guard hook broke.",
    )
    STOPPED = (
        "stopped",
        "The turn was stopped or interrupted, or a turn that it waited for did not finish.",
    )
    TIMEOUT = "timeout", "The turn ran past `--timeout`."
    USAGE_LIMIT = "usage_limit", "The account has reached its usage limit, or has no credit."
    WORKER_BLOCKED = "worker_blocked", "A task's worker said that it can't finish."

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
    BAD_TASK_FILE = "bad_task_file", "A task file can't be read, or is not valid."
    BAD_TEMPLATE = "bad_template", "One of the project's templates can't be read."
    CLAUDE_NOT_FOUND = "claude_not_found", "No `claude` executable was found."
    NO_DIGEST = "no_digest", "That generation has left no digest."
    STDIN_IGNORED = "stdin_ignored", "Piped input came after the turn had been accepted without it."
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
    NAME_IN_USE = "name_in_use", "An open handle, or the run of another file, has that name."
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

    # Task files
    BRANCH_IN_USE = "branch_in_use", "The run's branch is checked out, or is not the run's own."
    BRANCH_LOST = "branch_lost", "The run's branch is gone, or has lost a task that had landed."
    IS_A_TASK = "is_a_task", "The handle is a task, whose work only `run` can land."
    PROMPT_EDITED = "prompt_edited", "The task's prompt was edited after its worker had started."
    RUN_UNDER_WAY = "run_under_way", "Another `run` of that name has not ended."
    SECRET_FOUND = "secret_found", "The task's commit would publish a secret."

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
