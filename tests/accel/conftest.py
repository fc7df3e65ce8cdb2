import pytest

from numbaops.accel import _attempts, _profile  # noqa: F401 (With it, no call is put off.)


@pytest.fixture
def profile(monkeypatch):
    monkeypatch.setattr(_profile, "active", _profile.Profile())
    return _profile.active
