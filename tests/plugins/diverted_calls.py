"""A pytest plugin that prints how many calls came to us, and fails a run if some didn't.

`--diverted LABEL,LABEL` names the labels of `--profile` that must have been answered.
"""

import pytest

from numbaops.accel import _profile, _switch

pytest_plugins = ["tests.plugins.accelerated"]

# Calls are counted only while a profile is active.
profile = _profile.active = _profile.Profile()


def pytest_addoption(parser):
    parser.addoption("--diverted", default="", help="labels of calls that must come to numbaops")


def faults(config):
    wanted = filter(None, config.getoption("--diverted").split(","))
    missing = [f"no call of {label} came to us" for label in wanted if not profile.calls[label]]
    return missing + [f"{label} was left alone, as {x}" for label, x in _switch.left_alone.items()]


def pytest_sessionfinish(session):
    if faults(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    counts = [f"{label} {count}" for label, count in sorted(profile.calls.items()) if count]
    terminalreporter.write_line(f"Calls that came to numbaops: {', '.join(counts)}")
    for fault in faults(config):
        terminalreporter.write_line(f"FAILED: {fault}", red=True)
