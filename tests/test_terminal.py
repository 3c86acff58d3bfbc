"""The log where standard error is not a terminal."""

import logging
import threading

from textclf_spark import terminal
from textclf_spark.context import RunLog


def test_a_long_step_repeats_its_line_with_its_progress(monkeypatch, capsys):
    polled = threading.Event()
    monkeypatch.setattr(terminal, "_LINE_SECONDS", 0.01)
    with (
        terminal.showing_log(),
        RunLog().step("encode", "Encoding", lambda: polled.set() or (2, 6)),
    ):
        assert polled.wait(60)
        logging.getLogger("textclf_spark").info("Next")  # It waits for the line being written.
    assert "INFO Encoding: 2 of 6 tasks done\n" in capsys.readouterr().err
