"""Simulate how gemini-cli drives its recorder, and track the facts of the session."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from gemini_conformance.fuzz import operations as op
from gemini_conformance.fuzz import texts, tools, turns
from gemini_conformance.fuzz.ground_truth import SessionFacts
from gemini_conformance.fuzz.recorder import PROJECT_ROOT, DocumentRecorder, InMemoryProject, JournalRecorder, Recorder
from gemini_conformance.util.jsonio import JsonObject

_MODEL = "gemini-2.5-pro"
_LEGACY_OPERATIONS = (op.LegacyStart, op.Prompt, op.Reply, op.Interruption, op.Notice, op.Title, op.Backup, op.Crash)


class Harness:
    """Simulates one session."""

    def __init__(self, parent: Harness | None = None, *, is_legacy: bool = False) -> None:
        self.project: InMemoryProject = parent.project if parent else InMemoryProject()
        self.id: str = self.project.allocate_id()
        self._facts = SessionFacts(parent=parent.id if parent else None)
        self._children: list[Harness] = []
        self._files: set[str] = set()
        self._awaits_reply = self._has_crashed = False
        self._pending_responses: list[JsonObject] = []
        """The responses of finished tools. Masking and compression run before these are recorded as a message."""
        self._queued_thoughts: list[str] = []
        self._history: list[JsonObject] = []
        self._directories = [PROJECT_ROOT]
        if is_legacy:
            self._recorder: Recorder = DocumentRecorder(self.project, self.id)
            self._files.add(self._recorder.file)
        else:
            self._start_recorder([] if parent else [turns.CONTEXT_TURN])

    def collect_facts(self) -> dict[str, SessionFacts]:
        """Return the facts of this session and its subagents, by session ID."""
        histories = {name: ids for name in self._files if (ids := list(self.project.loaded_messages[name]))}
        children = {child.id: child.collect_facts()[child.id] for child in self._children}
        return {self.id: replace(self._facts, histories=histories), **children}

    def apply(self, operation: op.Operation) -> None:
        needs_journal = self._is_legacy and not isinstance(operation, _LEGACY_OPERATIONS)
        if (self._has_crashed or needs_journal) and not isinstance(operation, op.Resume | op.Backup):
            self._resume_session(same_minute=False)
        if not isinstance(operation, op.Masking | op.Compression):
            self._send_responses()
        match operation:
            case (op.Prompt() as prompt) | op.LegacyStart(prompt):
                self._add_user_message(texts.build_prompt(prompt, self._facts))
            case op.FixedText():
                self._add_fixed_text(operation)
            case op.Skill(text):
                self._activate_skill(text)
            case op.Reply():
                self._simulate_reply(operation)
            case op.FailedAttempt(text, tokens):
                self._call_model(op.Reply(text, tokens=tokens), _MODEL if text or self._queued_thoughts else None)
            case op.Interruption(thoughts):
                # These thoughts may be lost, so they get no unique value.
                self._queue_thoughts(replace(thought, has_unknown_field=False) for thought in thoughts)
                self._cancel_request()
            case op.Notice(kind, text):
                self._recorder.record_message(kind, text)
            case op.Title(text):
                self._recorder.save_summary(text)
                self._facts.title = text
            case op.Delegation():
                self._run_subagent(operation)
            case op.RewindCommand():
                self._rewind_history(operation)
            case op.Resume(same_minute):
                self._resume_session(same_minute=same_minute)
            case op.Backup():
                self.project.archive_file(self._recorder.file)
            case op.Crash(progress):
                self._simulate_crash(progress)
            case op.Masking(unmasked_count, by_patch):
                history = turns.mask_outputs(self._history, unmasked_count)
                if history != self._history and by_patch:
                    self._set_history(history, by_patch=True)
                elif history != self._history:
                    self._duplicate_history(history)
            case op.Compression(kept_count):
                self._compress_history(kept_count)
            case op.ChatResume(dropped_count):
                self._duplicate_history(self._history[: self._find_last_prompts_start(dropped_count)])
                self._awaits_reply = False
            case op.Rearrangement():
                self._rearrange_history(operation)

    @property
    def _is_legacy(self) -> bool:
        return isinstance(self._recorder, DocumentRecorder)

    @property
    def _journal(self) -> JournalRecorder:
        assert isinstance(self._recorder, JournalRecorder)
        return self._recorder

    def _start_recorder(self, history: list[JsonObject], resumed_file: str | None = None) -> None:
        self._recorder = JournalRecorder(self.project, self.id, parent=self._facts.parent, resumed_file=resumed_file)
        self._files = self._files - {resumed_file} | {self._recorder.file}
        self._queued_thoughts = []
        self._set_history(history)

    def _set_history(self, history: list[JsonObject], *, by_patch: bool = False) -> None:
        self._history = turns.assign_call_ids(history)
        (self._journal.patch_history if by_patch else self._journal.sync_history)(list(self._history))

    def _add_turn(self, kind: str, parts: list[JsonObject], typed_text: str = "") -> str:
        turn_id = self._recorder.record_message(kind, parts, typed_text=typed_text)
        self._history += turns.assign_call_ids([turns.make_turn(turn_id, kind, parts)])
        return turn_id

    def _add_user_message(self, message: texts.UserMessage, responses: Sequence[JsonObject] = ()) -> None:
        turn_id = self._add_turn("user", [*message.parts, *responses], message.typed_text)
        message.add_to_facts(turn_id, self._facts)
        self._awaits_reply = message.is_sent

    def _add_fixed_text(self, fixed: op.FixedText) -> None:
        self._add_user_message(texts.build_fixed_text(fixed))
        if fixed.marker == "added-directory":
            self._directories = [*self._directories, f"/home/user/{self._facts.allocate_unique_value('native')}"]
            self._recorder.record_directories(self._directories)

    def _activate_skill(self, text: str) -> None:
        entry = tools.activate_skill(self._facts, self.project)
        self._recorder.record_tool_calls(_MODEL, [entry])
        self._flush_thoughts()
        self._add_turn("gemini", [{"functionCall": {"name": entry["name"], "args": entry["args"]}}])
        self._add_turn("user", entry["result"])
        self._add_user_message(texts.UserMessage([{"text": text}], authored_text=text, typed_text=f"/review {text}"))

    def _flush_thoughts(self) -> None:
        """Move the queued thoughts to the facts, since a model turn was just recorded with them."""
        self._facts.thoughts += self._queued_thoughts
        self._queued_thoughts = []

    def _queue_thoughts(self, thoughts: Iterable[op.ThoughtSpec]) -> None:
        if not self._awaits_reply:
            self._add_user_message(texts.build_prompt(op.Prompt(), self._facts))
        # A leaked thought appears on two messages in a later snapshot, with no way to attribute it, so skip it.
        for thought in () if self._recorder.leaks_thoughts else thoughts:
            unknown = {"effort": self._facts.allocate_unique_value("native")} if thought.has_unknown_field else {}
            self._recorder.record_thought({"subject": thought.subject, "description": thought.description, **unknown})
            self._queued_thoughts.append(thought.description)

    def _cancel_request(self) -> None:
        self._recorder.record_message("info", "Request cancelled.")
        self._awaits_reply = False

    def _call_model(self, reply: op.Reply, model: str | None = _MODEL) -> str:
        self._queue_thoughts(reply.thoughts)
        if reply.tokens and not reply.tokens_are_late:
            self._record_usage(reply.tokens)
        message_id = self._recorder.record_message("gemini", reply.text if model else [], model)
        if reply.tokens and reply.tokens_are_late:
            self._record_usage(reply.tokens)
        self._facts.turns += [("assistant", message_id, reply.text)] if reply.text else []
        self._flush_thoughts()
        return message_id

    def _record_usage(self, usage: op.Tokens) -> None:
        input_count = usage.uncached + usage.cached
        tokens = {"input": input_count, "output": usage.output, "cached": usage.cached, "thoughts": usage.thoughts}
        total = input_count + usage.output + usage.thoughts + usage.tool
        self._recorder.record_tokens(tokens | {"tool": usage.tool, "total": total})
        self._facts.token_counts.append((input_count, usage.cached, usage.output + usage.thoughts))

    def _simulate_reply(self, reply: op.Reply) -> None:
        reply = reply if reply.text or reply.calls else replace(reply, text="b")
        message_id = self._call_model(reply)
        if reply.calls and reply.tool_schedule == "interrupted":
            self._cancel_request()
            reply = replace(reply, calls=tuple(replace(call, status="cancelled") for call in reply.calls))
        reusable_ids = list({call_id: None for call_id, name, _ in self._facts.calls if name != "activate_skill"})
        entries = []
        for call in reply.calls:
            call_id = reusable_ids.pop() if call.reuses_id and reusable_ids else None
            entries.append(tools.run_tool(call, call_id, self._facts, self.project))
        self._complete_calls(message_id, reply, entries)

    def _complete_calls(self, message_id: str, reply: op.Reply, entries: list[JsonObject]) -> None:
        parts: list[JsonObject] = [{"text": reply.text}] if reply.text else []
        self._history.append(turns.make_turn(message_id, "gemini", [*parts, *map(turns.make_call_part, entries)]))
        for batch in [[entry] for entry in entries] if reply.tool_schedule == "sequential" else [entries]:
            if batch:
                self._recorder.record_tool_calls(_MODEL, batch)
        self._pending_responses = [*entry["result"] for entry in entries]
        self._awaits_reply = any(entry["status"] != "cancelled" for entry in entries)
        if reply.hint and self._awaits_reply and not self._is_legacy and not self._facts.parent:
            self._add_user_message(texts.build_steering_hint(reply.hint), self._pending_responses)
            self._pending_responses = []

    def _send_responses(self) -> None:
        if self._pending_responses and not self._is_legacy:
            self._add_turn("user", self._pending_responses)
        self._pending_responses = []

    def _run_subagent(self, delegation: op.Delegation) -> None:
        message_id = self._call_model(op.Reply())
        child = Harness(parent=self)
        self._children.append(child)
        warnings = [op.FixedText("last-chance")] if delegation.runs_out_of_turns else []
        for operation in (op.Prompt(delegation.task), *delegation.replies, *warnings, op.Title("Done.")):
            child.apply(operation)
        entry = tools.invoke_agent(delegation.task, child.id, self._facts, self.project)
        self._complete_calls(message_id, op.Reply(), [entry])

    def _rewind_history(self, rewind: op.RewindCommand) -> None:
        messages = self._recorder.messages
        prompt_ids = [message["id"] for message in messages if turns.is_prompt(message["type"], message["content"])]
        if prompt_ids:
            self._journal.rewind_to(prompt_ids[-1 - rewind.prompt % len(prompt_ids)])
            self._history = turns.assign_call_ids(self._restore_history())
            if rewind.with_snapshot:
                self._set_history(self._history)
            else:  # The synthetic turns of a restored history are not recorded.
                recorded = {message["id"]: message["content"] for message in self._recorder.messages}
                self._history = [
                    {**turn, "parts": recorded[turn["id"]]} if turn["type"] == "user" else turn
                    for turn in self._history
                    if turn["id"] in recorded
                ]
            self._awaits_reply = False

    def _resume_session(self, *, same_minute: bool) -> None:
        """Simulate a new process, which starts a stub file before it continues the old one."""
        self._send_responses()
        file = self._recorder.file
        history = self._restore_history(file)
        self.project.advance_clock(0 if same_minute else 60)
        self._start_recorder([turns.CONTEXT_TURN])
        self._start_recorder([turns.CONTEXT_TURN, *history], resumed_file=file)
        self._awaits_reply = self._has_crashed = False

    def _simulate_crash(self, progress: int) -> None:
        if self._is_legacy:  # The next resume migrates the document again, since the journal is not newer.
            document = self._recorder
            self.project.advance_clock(60)
            self._start_recorder([turns.CONTEXT_TURN])
            line_count = 1 + progress % len(document.messages)
            journal = JournalRecorder(self.project, self.id, resumed_file=document.file, crash_after_lines=line_count)
            self._files.add(journal.file)
            self._recorder = document
        else:
            self._journal.write_truncated_prompt([{"text": "é"}], progress)
            self._facts.gap_count += 1
        self._has_crashed = True

    def _restore_history(self, file: str | None = None) -> list[JsonObject]:
        """Return the history that the CLI builds from `file`, or by default from the messages in memory."""
        messages = self.project.loaded_messages[file].values() if file else self._recorder.messages
        history = turns.restore_history(messages)
        self.project.log.append({"call": "restore", "session": self.id, "file": file, "history": list(history)})
        return history

    def _duplicate_history(self, history: list[JsonObject]) -> None:
        """Record each turn of `history` again under a new ID, and then a snapshot."""
        self._history = []
        for turn in history:
            self._add_turn(turn["type"], turn["parts"])
            if turn["type"] == "gemini":
                self._flush_thoughts()
        self._set_history(self._history)

    def _compress_history(self, prompts_kept: int) -> None:
        if not self._facts.turns:  # There is nothing to compress yet.
            self._simulate_reply(op.Reply())
        start = self._find_last_prompts_start(max(prompts_kept, self._awaits_reply or bool(self._pending_responses)))
        summary = [
            turns.make_turn("", "user", [{"text": f"<state_snapshot>\nAt {self.project.now}.\n</state_snapshot>"}]),
            turns.make_turn("", "gemini", [{"text": "Got it. Thanks for the additional context!"}]),
        ]
        renamed = [{**turn, "id": self.project.allocate_id()} for turn in (*summary, *self._history[start:])]
        self._start_recorder([turns.CONTEXT_TURN, *renamed], resumed_file=self._recorder.file)

    def _rearrange_history(self, change: op.Rearrangement) -> None:
        if self._awaits_reply or not self._recorder.messages[-1:] or not self._recorder.messages[-1].get("model"):
            self._simulate_reply(op.Reply())  # An unanswered prompt would look like a duplicate of a removed one.
        starts = self._find_prompt_boundaries()
        if len(starts) > 1:
            start, end = starts[change.prompt % (len(starts) - 1) :][:2]
            moved = [] if change.removes else self._history[start:end]
            self._set_history([*self._history[:start], *self._history[end:], *moved], by_patch=change.by_patch)

    def _find_prompt_boundaries(self) -> list[int]:
        """Return the history index of each prompt, and then the length of the history."""
        indexes = (index for index, turn in enumerate(self._history) if turns.is_prompt(turn["type"], turn["parts"]))
        return [*indexes, len(self._history)]

    def _find_last_prompts_start(self, prompt_count: int) -> int:
        return self._find_prompt_boundaries()[-1 - prompt_count :][0]


def simulate_operations(operations: Iterable[op.Operation]) -> Harness:
    operations = list(operations)
    harness = Harness(is_legacy=bool(operations) and isinstance(operations[0], op.LegacyStart))
    for operation in operations:
        harness.apply(operation)
    return harness
