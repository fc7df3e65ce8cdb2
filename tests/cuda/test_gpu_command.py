"""The command that tests a GPU, with other stages in place of its own."""

import subprocess

import pytest

from tests.support.processes import linux


@linux
def test_a_stage_that_overruns_keeps_its_tracebacks_and_its_log(python, tmp_path):
    (tmp_path / "test_slow.py").write_text(
        "import pathlib, time, pytest\n"
        "pytestmark = pytest.mark.cuda\n"
        "def test_wrong(): assert 6 * 7 == 43\n"
        "def test_endless(): pathlib.Path(__file__).with_name('begun').touch(); time.sleep(600)\n"
    )
    script = f"""if True:
        import pathlib, subprocess, time
        from tests.cuda import __main__ as run

        folder, wait = pathlib.Path({str(tmp_path)!r}), subprocess.Popen.wait

        def time_out_once_begun(process, timeout=None):
            while timeout and process.poll() is None and not (folder / "begun").exists():
                time.sleep(0.05)
            return wait(process, timeout and 0)

        subprocess.Popen.wait, run.cuda_status = time_out_once_begun, lambda: "a GPU"
        run.stages = lambda: [(600, {{"tests": [*run.PYTEST, folder]}})]
        assert run.main(folder / "log") == 1
    """
    output = python("-c", script)
    assert "assert (6 * 7) == 43" in output
    assert "tests: STOPPED" in output
    assert (tmp_path / "log").read_text() == output


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        (["--select=test_right"], True),
        (["-k", "skipped"], False),
        (["--select=test_right", "--select=test_skipped"], False),
        (["--select=test_right", "--select=test_renamed", "--collect-only"], False),
    ],
)
def test_a_stage_that_checks_nothing_fails(options, passes, python, tmp_path):
    (tmp_path / "test_few.py").write_text(
        "import pytest\ndef test_right(): pass\ndef test_skipped(): pytest.skip()\n"
    )
    arguments = "-m", "pytest", "-p", "tests.cuda.plugins.stage", str(tmp_path), *options
    if passes:
        assert "1 passed" in python(*arguments)
        return
    with pytest.raises(subprocess.CalledProcessError) as failure:
        python(*arguments)
    assert "Nothing was checked" in failure.value.output
