"""Progress in a log."""

from fitline.cli import console
from fitline.execution.progress import tracked


def test_a_log_hears_only_of_a_stage_that_is_itself_long(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console.time, "monotonic", lambda: clock[0])
    with console.progress():
        for label, steps, seconds in ("Reading", 1, 60), ("Scoring", 3, 1), ("Fitting", 4, 6):
            for _ in tracked(
                (clock.append(clock.pop() + seconds) for _ in range(steps)), label, steps
            ):
                pass
    assert capsys.readouterr().err == "Fitting: 2 of 4\n"
