"""A pytest plugin for a stage of `python -m tests.cuda`.

It prints each failure as it happens, so that a run that is stopped still shows it. It also fails a
stage that checks nothing, which pytest alone does not do when every test is skipped.
"""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--select",
        action="append",
        default=[],
        metavar="WORDS",
        help="run the tests whose ids hold all these words, and fail unless one passes; repeatable",
    )


def pytest_configure(config):
    # The reports of xdist's workers come to their parent too.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config))


def _matches(selection, test):
    return all(word in test for word in selection.split())


def pytest_collection_modifyitems(config, items):
    if selections := config.option.select:
        items[:] = [x for x in items if any(_matches(each, x.nodeid) for each in selections)]


class Reporter:
    def __init__(self, config):
        self.config, self.passed = config, []

    def write(self, text):
        self.config.pluginmanager.get_plugin("terminalreporter").write(f"\n{text}\n", flush=True)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.write(f"____ {report.nodeid}\n{report.longreprtext}")
        elif report.passed and report.when == "call":
            self.passed.append(report.nodeid)

    def pytest_sessionfinish(self, session):
        option = self.config.option
        tests = [item.nodeid for item in session.items] if option.collectonly else self.passed
        for selection in option.select or [""]:
            if not any(_matches(selection, test) for test in tests):
                self.write(f"Nothing was checked of {selection or 'this stage'}")
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
