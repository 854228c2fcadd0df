"""The `fitline` process: its signals, streams and exit code.

Everything else is imported inside `run`, where Ctrl-C is already caught.
"""

import _thread
import errno
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from types import FrameType

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_RETRY_SECONDS = 0.02


def main(arguments: Sequence[str]) -> int:
    """Run one command and give its exit code."""
    from fitline.cli.group import invoke

    return invoke(arguments)


def run() -> None:
    """Run the command that the process was started with, and exit."""
    interrupts = _Interrupts()
    gc.set_threshold(200_000)  # Imports make many objects and little garbage.
    try:
        try:
            _prepare_streams()
            code = main(sys.argv[1:])
            sys.stdout.flush()
        finally:
            interrupts.are_too_late = True
    except BaseException as error:
        code = _code_after(KeyboardInterrupt() if interrupts.came else error)
    if "distributed" in sys.modules:  # Its locks are released only by an orderly exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Which flushes again, maybe to a closed pipe.
        sys.exit(code)
    # Every file is closed. Unloading Numba and Polars would take a tenth of a small job's time.
    os._exit(code)


class _Interrupts:
    """Turns Ctrl-C and SIGTERM into a KeyboardInterrupt, at a moment when one can be raised."""

    def __init__(self) -> None:
        self.came = False
        """If so, any error that follows is its doing: compiled code wraps it in others."""
        self.are_too_late = False
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As in a shell's background job.
            signal.signal(signal.SIGINT, self._handle)
        sys.unraisablehook = self._recover

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.are_too_late:
            return
        self.came = True
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame is None:
            raise KeyboardInterrupt
        self._repeat_soon()  # Libraries that are stopped while loading print tracebacks, or crash.

    def _recover(self, lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what a destructor or a callback from compiled code raises."""
        if lost.exc_type is KeyboardInterrupt:
            self._repeat_soon()
        elif not self.came:
            sys.__unraisablehook__(lost)

    def _repeat_soon(self) -> None:
        def repeat() -> None:
            if sys.platform == "win32":
                _thread.interrupt_main(signal.SIGTERM)
            else:  # A real signal also ends a wait for input.
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

        threading.Timer(_RETRY_SECONDS, repeat).start()


def _prepare_streams() -> None:
    from fitline.views.document import SPELLED

    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed before the start, as by >&-.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        getattr(sys, name).reconfigure(errors=SPELLED)


def _code_after(error: BaseException) -> int:
    from fitline.cli.console import say
    from fitline.cli.group import MISTAKE

    if isinstance(error, KeyboardInterrupt):
        say("Interrupted.")
        return _INTERRUPTED
    if not isinstance(error, OSError):
        raise error
    # Windows calls a write to a closed pipe an invalid argument.
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    if isinstance(error, BrokenPipeError) or on_windows:
        return _PIPE_CLOSED
    say(f"Error: {error}.")  # Such as a full disk behind standard output.
    return MISTAKE
