"""What other platforms rely on."""

import pytest

from numbaops._cpu.compile import processor
from tests import portable

pytestmark = pytest.mark.draft_kernels


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("name", portable.CASES)
def test_the_short_suite(name):
    portable.check(name)


@pytest.mark.parametrize(
    ("triple", "features", "want"),
    [
        ("arm64-apple-darwin24.0.0", "", True),
        ("aarch64-pc-windows-msvc", "+crc", True),
        ("x86_64-unknown-linux-gnu", "+avx,+f16c", True),
        ("x86_64-unknown-linux-gnu", "+sse2,-f16c", False),
    ],
)
def test_which_processors_widen_halves(triple, features, want, monkeypatch):
    monkeypatch.setattr(
        processor, "current", lambda: processor.Processor(triple, "generic", features)
    )
    assert processor.widens_halves() == want
