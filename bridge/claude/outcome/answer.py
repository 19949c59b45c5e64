"""Rebuilds a turn's whole answer from the transcript, and notes what interfered with it.

The result that `claude` prints holds only the last reply. That is just the end of the answer if an
earlier reply hit the output limit, and just a closing remark after a `Stop` hook or a background
task.
"""

import re

from bridge.claude.outcome.guard_failures import guard_failure
from bridge.claude.outcome.replaced_model import replaced_model
from bridge.claude.outcome.result import Result
from bridge.claude.transcript import entries
from bridge.claude.transcript.entries import Entry, field
from bridge.util.text import one_line, replace_surrogates

_MESSAGE_TOOLS = ("SendUserMessage", "Brief")
CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_RESUME_STREAM = "Your response above was cut off mid-stream"
_MEMORY_TAG = r"(?i)</?cc[-_]?memory(?=[\s/>])[^>]{0,1024}>"  # claude strips these from a result.
_TASK_END = r"(?s)<task-id>([^<]*)</task-id>.{0,2000}?<status>(?!killed|stopped)"


class AnswerTracker:
    """Collects the answers, hook actions and background tasks of one invocation.

    Call `read` with each transcript entry, in order.
    """

    def __init__(self) -> None:
        self.took_prompt = False
        self.called_tool = False
        self.sent_message = False
        """True if the model answered through a tool, as it does with `--brief`."""
        self.halt = ""
        """The reason that a hook gave for ending the turn."""
        self.halted_at_work = False
        """True if a hook ended the turn at a tool call.

        This is remembered because a background task that ends later still wakes the model.
        """
        self.stop_hooks: list[str] = []
        """The commands of the `Stop` hooks that made the model continue after an answer."""
        self.failed_servers: list[str] = []
        self.replaced_model: str | None = None
        """A message, if `claude` ran another model since its settings forbid the chosen one."""
        self.broken_guard: str | None = None
        """A message, if a hook that could have blocked a call or the prompt has broken."""
        self.open_tasks: dict[str, str] = {}
        """The description of each background task that has not ended, by its id."""
        self.added_context: list[str] = []
        """The texts that hooks gave the model between its steps."""
        self._before_tools: list[str] = []
        self._answers: list[str] = []
        self._cut_off = ""
        self._reply_id, self._reply, self._stop = "", "", ""
        self._went_on = False
        self._last_call = self._last_hook = ""

    @property
    def answers(self) -> list[str]:
        """The texts with which the model meant to finish, with cut-off replies joined up."""
        is_answer = self._stop == "end_turn" or self._stop in CUT_OFF or self._cut_off
        last = self._cut_off + self._reply if is_answer else ""
        return [*self._answers, last] if last else self._answers

    @property
    def before_tools(self) -> list[str]:
        """The texts of the replies that went on to call a tool, which no answer includes."""
        is_one = self._stop == "tool_use" and not self._cut_off
        return [*self._before_tools, self._reply] if is_one else self._before_tools

    def answers_up_to(self, last: str) -> list[str]:
        """Return the answers, ending with `last`, the reply that the result holds.

        The transcript may lack that reply, because it is written late and overlong lines are
        skipped.
        """
        if not last.strip():
            return self.answers
        if last.strip() in self._reply:
            return [*self._answers, self._cut_off + self._reply]
        if self._stop in CUT_OFF:
            return [*self._answers, self._cut_off + self._reply + last]
        return [*self.answers, last]

    @property
    def broke_off(self) -> bool:
        """True if the stream of the last reply ended without a stop reason from the API."""
        return bool(self._reply) and not self._stop

    @property
    def finished(self) -> bool:
        """True if the model has answered and nothing has asked it to continue."""
        answered = self._stop == "end_turn" and bool(self._reply.strip())
        return answered and not (self._went_on or self.open_tasks)

    def read(self, entry: Entry) -> None:
        kind = entries.kind_of(entry)
        self.took_prompt = self.took_prompt or kind in ("user", "assistant")
        if entries.is_from_model(entry):
            self._read_reply(entry)
        elif kind == "user":
            self._read_input(entry)
        elif kind == "attachment":
            self._read_attachment(field(entry, dict, "attachment"))
        elif entry.get("type") == "system":
            self.replaced_model = self.replaced_model or replaced_model(entry)
        elif kind == "queue-operation":
            self._end_tasks(field(entry, str, "content"))

    def _read_reply(self, entry: Entry) -> None:
        message_id = field(entry, str, "message", "id")
        if message_id != self._reply_id or not message_id:
            self._close_reply()
            self._reply_id = message_id
        self._reply += re.sub(_MEMORY_TAG, "", entries.text_of(entry))
        self._stop = field(entry, str, "message", "stop_reason") or self._stop
        for call in entries.blocks(entry, "tool_use"):
            self.called_tool = True
            self._last_call = one_line(entries.tool_subject(call), 80)
            tool = field(call, str, "name")
            if tool in _MESSAGE_TOOLS and (message := field(call, str, "input", "message")):
                self._answers.append(message)
                self.sent_message = True
            elif tool == "TaskStop":
                self.open_tasks.pop(field(call, str, "input", "task_id"), None)

    def _close_reply(self) -> None:
        if self._stop in CUT_OFF:
            self._cut_off += self._reply
        else:
            self._before_tools = self.before_tools
            self._answers, self._cut_off = self.answers, ""
        self._reply, self._stop, self._went_on = "", "", False

    def _read_input(self, entry: Entry) -> None:
        self._went_on = True
        text, outcome = entries.text_of(entry), field(entry, dict, "toolUseResult")
        if entry.get("isMeta") and text.startswith(_RESUME_STREAM):
            self._stop = CUT_OFF[0]  # The reply was cut off, though the transcript says `end_turn`.
        if hook := re.match(r"Stop hook feedback:\s*\[(.{1,2000}?)\]: ", text):
            self._note_hook(hook[1])
        self._end_tasks(text)
        agent = field(outcome, str, "agentId") if outcome.get("isAsync") else ""
        if task := field(outcome, str, "backgroundTaskId") or agent:
            self.open_tasks[task] = field(outcome, str, "description") or self._last_call
        if field(outcome, str, "task", "status") in ("completed", "failed"):
            self.open_tasks.pop(field(outcome, str, "task", "task_id"), None)

    def _read_attachment(self, attachment: Entry) -> None:
        kind = field(attachment, str, "type")
        self._end_tasks(field(attachment, str, "prompt"))
        self.broken_guard = self.broken_guard or guard_failure(attachment)
        for key in ("failedMcpServers", "needsAuthMcpServers"):
            for server in field(attachment, list, key):
                name = server if isinstance(server, str) else field(server, str, "name")
                self.failed_servers.append(one_line(replace_surrogates(name), 80))
        if kind == "hook_additional_context":
            texts = field(attachment, list, "content")
            self.added_context += [text for text in texts if isinstance(text, str)]
        if kind == "hook_stopped_continuation":
            self.halt = one_line(field(attachment, str, "message"), 300)
            self.halted_at_work |= "Tool" in field(attachment, str, "hookEvent")
        if field(attachment, str, "hookEvent") != "Stop":
            return
        self._last_hook = field(attachment, str, "command") or self._last_hook
        if kind in ("hook_blocking_error", "hook_additional_context"):
            self._note_hook(field(attachment, str, "blockingError", "command") or self._last_hook)

    def _note_hook(self, command: str) -> None:
        self._went_on = True
        if (shown := one_line(command, 120)) not in self.stop_hooks:
            self.stop_hooks.append(shown)

    def _end_tasks(self, text: str) -> None:
        if "<task-id>" in text:
            for task in re.findall(_TASK_END, text):
                self.open_tasks.pop(task, None)


def whole_answer(result: Result | None, tracker: AnswerTracker) -> str:
    """Return the result's answer, or the transcript's if that is more complete."""
    if result is None or result.failed:
        return "\n\n".join(tracker.answers)
    if result.structured_output is not None:
        return result.answer
    return max(result.answer, "\n\n".join(tracker.answers_up_to(result.result)), key=len)
