import logging
import sys

from geogen_cli import display


def test_a_log_gets_a_line_now_and_then_with_the_time_left(monkeypatch, capsys):
    clock = iter([0, 0, 5, 20, 21])
    monkeypatch.setattr(display.time, "monotonic", lambda: next(clock))
    with display.reporting() as progress:
        for done in (60, 62, 70, 71):  # resumed at 60, which must not count as speed
            progress("Generating", done, 100)
    monkeypatch.undo()
    assert capsys.readouterr().err == "Generating: 70%, 0:01:00 left\n"


def test_a_terminal_gets_a_bar_and_text_stays_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with display.reporting() as progress:
        progress("scene [/red].tif", 1, 4)
        logging.getLogger("geogen").warning("[/bold] :smile:")
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("scene [/red].tif", "25%", "left", "Warning: [/bold] :smile:"))


def test_the_logger_is_left_as_it_was():
    logger = logging.getLogger("geogen")
    before = (logger.level, logger.propagate, list(logger.handlers))
    with display.reporting():
        assert logger.isEnabledFor(logging.INFO)
    assert (logger.level, logger.propagate, logger.handlers) == before
