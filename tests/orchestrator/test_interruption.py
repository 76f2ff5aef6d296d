import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.interruption import check_interruption, interruptible, terminate, uninterrupted


@pytest.fixture
def events():
    """The calling program has a handler of its own, which notes each SIGTERM here."""
    noted = []
    before = signal.signal(signal.SIGTERM, own := lambda *_: noted.append("the caller's handler"))
    yield noted
    assert signal.signal(signal.SIGTERM, before) is own


def test_sigterm_unwinds_the_run_once_and_then_reaches_the_callers_handler(events):
    with pytest.raises(SystemExit) as ended, interruptible(), interruptible():
        try:
            signal.raise_signal(signal.SIGTERM)
            events.append("went on")
        finally:
            signal.raise_signal(signal.SIGTERM)
            with uninterrupted():
                events.append("tidied")
            events.append("left")
    assert (ended.value.code, events) == (143, ["tidied", "left", "the caller's handler"])


@pytest.mark.parametrize(("number", "raised"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)])
def test_a_signal_waits_for_work_that_must_be_whole(events, number, raised):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(raised), interruptible():
        with uninterrupted():
            signal.raise_signal(number)
            events.append("written")
        events.append("went on")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (events[0], "went on" in events) == ("written", False)


def test_a_second_ctrl_c_waits_for_nothing(events):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), interruptible(), uninterrupted():
        for press in (1, 2):
            signal.raise_signal(signal.SIGINT)
            events.append(press)
    signal.signal(signal.SIGINT, before)
    assert events == [1]


def test_a_library_that_makes_its_own_error_of_the_signal_changes_nothing(events):
    with pytest.raises(SystemExit, match="143"), interruptible():
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException as error:
            raise ImportError from error


def test_another_thread_leaves_signals_to_the_caller_and_still_stops_for_a_drained_node(events):
    def run():
        with interruptible():
            events.append(signal.getsignal(signal.SIGTERM))
            terminate()
            check_interruption()
            events.append("went on")

    with ThreadPoolExecutor() as pool:
        assert pool.submit(run).exception().code == 143
    assert events == [signal.getsignal(signal.SIGTERM)]


def test_a_run_that_hangs_while_it_stops_still_exits_with_143():
    program = """
import signal, threading
from orchestrator import interruption
interruption.EXIT_BY = 0.01
with interruption.interruptible():
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        threading.Event().wait()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, "run the same command again" in ended.stderr) == (143, True)
