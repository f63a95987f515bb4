"""Drive the interactive CLI through a pseudo-terminal, by matching its screen text."""

import os
import re
import select
import subprocess
import termios
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import psutil
import pyte

from gemini_conformance.capture import script
from gemini_conformance.capture.sandbox import Sandbox

_ROWS, _COLUMNS = 200, 100
_EMPTY_INPUT = re.compile(r"Type your (message|shell command)")
_BUSY_TEXT = "esc to cancel"
_CURSOR, _MAX_LIST_LENGTH = "●", 20
_KEY_DELAY = 0.06
"""Seconds that the CLI must be idle before a key is sent. A dialog is rendered before it handles input."""
_COMPLETION_DELAY = 0.4
"""Until a command's arguments are resolved, which the screen does not show, Enter accepts a stale completion."""
_RETRY_DELAY_FACTOR = 6
# In a terminal without the kitty keyboard protocol, the CLI guesses by timing whether an Enter was pasted.
_KITTY_QUERY, _KITTY_RESPONSE = b"\x1b[?u", b"\x1b[?0u\x1b[?62c"


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *attrs: int, **_: Any) -> None:
        """Ignore colours and styles."""

    def render_text(self) -> str:
        rows = (row for _, row in sorted(self.buffer.items()))
        lines = ("".join(row[column].data for column in range(max(row, default=-1) + 1)) for row in rows)
        return "\n".join(map(str.rstrip, lines))


class _Terminal:
    def __init__(self, sandbox: Sandbox, process: subprocess.Popen[bytes], master_fd: int) -> None:
        self._sandbox, self._process, self._master_fd = sandbox, process, master_fd
        self._screen = _Screen(_COLUMNS, _ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self._text = ""
        self._has_typed = self._is_input_empty = False

    def run_step(self, step: script.Step) -> None:
        match step:
            case script.Submit():
                self._type_input(step.text, while_busy=step.while_busy)
                self._sandbox.model.queue_replies(step.replies)
                self._press_keys(script.ENTER, _COMPLETION_DELAY if re.match(r"/\w+ ", step.text) else _KEY_DELAY)
                self._sandbox.typed_inputs.append(step.text)
                self._wait_for_replies(step.until or re.escape(step.replies[-1].text[:20]))
            case script.Press():
                self._sandbox.model.queue_replies(step.replies)
                self._press_keys(step.keys)
                self._wait_for_replies(step.until)
            case script.Choose():
                self._select_entry(step.entry)
            case script.Touch():
                (self._sandbox.root / step.path).touch()
            case script.AwaitFile():
                self._wait_until(lambda: self._has_matching_file(step), f"{step.glob} to contain {step.pattern!r}")

    def _type_input(self, text: str, *, while_busy: bool = False) -> None:
        """Type `text` into the input box, without pressing Enter."""
        self._wait_until(lambda: self._is_input_empty and (while_busy or _BUSY_TEXT not in self._text), "the prompt")
        if text.startswith("/") and not self._has_typed:
            self._wait_for_command(text.split()[0][1:])
        self._has_typed = True
        self._press_keys(script.paste_text(text))
        self._wait_until(lambda: not self._is_input_empty and text in self._text, f"the echo of {text!r}")

    def quit_cli(self) -> None:
        self._type_input("/quit")
        self._press_keys(script.ENTER)
        self._wait_until(lambda: self._process.poll() is not None, "the process to exit")

    def _wait_for_command(self, name: str) -> None:
        """Wait until the command `name` is loaded. Before that, the CLI would send it to the model as a prompt."""
        self._press_keys(script.paste_text(f"/{name}"))
        self._wait_until(lambda: re.search(rf"^\W*(?<!/){name}  ", self._text, re.MULTILINE), f"/{name} to be offered")
        self._press_keys(script.CLEAR_INPUT)
        self._wait_until(lambda: self._is_input_empty, "an empty input box")

    def _select_entry(self, entry: str) -> None:
        for _ in range(_MAX_LIST_LENGTH):
            if re.search(rf"{_CURSOR}\s+{re.escape(entry)}", self._text):
                return
            self._move_cursor_up()
        raise self._sandbox.make_error(f"its list has no entry {entry!r}")

    def _move_cursor_up(self) -> None:
        previous_text = self._text.rpartition(_CURSOR)[2]
        self._press_keys(script.UP)
        self._wait_until(
            lambda: _CURSOR in self._text and self._text.rpartition(_CURSOR)[2] != previous_text, "the cursor to move"
        )

    def _wait_for_replies(self, pattern: str) -> None:
        """Wait until the CLI has requested all required replies, and the screen matches `pattern`."""
        model, regex = self._sandbox.model, re.compile(pattern, re.DOTALL)
        self._wait_until(lambda: not model.pending_reply_count and regex.search(self._text), repr(pattern))

    def _has_matching_file(self, step: script.AwaitFile) -> bool:
        return any(re.search(step.pattern.encode(), file.read_bytes()) for file in self._sandbox.root.glob(step.glob))

    def _press_keys(self, keys: str, delay: float = _KEY_DELAY) -> None:
        """Send `keys` once both the screen and the process have been idle for `delay` seconds."""
        delay *= _RETRY_DELAY_FACTOR if self._sandbox.is_retry else 1
        last_change_time, previous_text = time.monotonic(), self._text

        def is_idle() -> bool:
            nonlocal last_change_time, previous_text
            if self._text != previous_text or self._is_process_busy():
                last_change_time, previous_text = time.monotonic(), self._text
            return time.monotonic() - last_change_time > delay

        self._wait_until(is_idle, "the screen to settle")
        os.write(self._master_fd, keys.encode())

    def _is_process_busy(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return False

    def _wait_until(self, condition: Callable[[], object], description: str) -> None:
        def poll_screen() -> bool:
            has_exited = self._process.poll() is not None
            self._read_output()
            if not (is_satisfied := bool(condition())) and has_exited:
                raise self._sandbox.make_error(f"it exited during the wait for {description}")
            return is_satisfied

        self._sandbox.wait_until(poll_screen, description)

    def _read_output(self) -> None:
        with suppress(OSError):  # The slave side is closed.
            # A frame arrives in chunks, and a partial frame can look idle.
            while select.select([self._master_fd], [], [], 0.01)[0] and (data := os.read(self._master_fd, 1 << 16)):
                self._stream.feed(data)
                if _KITTY_QUERY in data:
                    os.write(self._master_fd, _KITTY_RESPONSE)
        if self._screen.dirty:
            self._screen.dirty.clear()
            self._text = self._sandbox.screen_text = self._screen.render_text()
            self._is_input_empty = bool(_EMPTY_INPUT.search(self._text))


def drive_terminal(sandbox: Sandbox, command: Sequence[str], launch: script.Interactive) -> None:
    master_fd, slave_fd = os.openpty()
    try:
        termios.tcsetwinsize(slave_fd, (_ROWS, _COLUMNS))
        with sandbox.start_process(command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd) as process:
            terminal = _Terminal(sandbox, process, master_fd)
            for step in launch.steps:
                terminal.run_step(step)
            if launch.quits:
                terminal.quit_cli()
    finally:
        os.close(master_fd)
        os.close(slave_fd)
