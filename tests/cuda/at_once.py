"""A pytest plugin that prints each failure as it happens, so that a stopped run still has it."""


def pytest_configure(config):
    class Printer:
        def pytest_runtest_logreport(self, report):
            if report.failed:
                terminal = config.pluginmanager.get_plugin("terminalreporter")
                terminal.write(f"\n____ {report.nodeid}\n{report.longreprtext}\n", flush=True)

    # The reports of xdist's workers come to their parent too.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Printer())
