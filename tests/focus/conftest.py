import pytest


@pytest.fixture
def brief_practice(monkeypatch):
    """A calibration's seconds of practice only save moves, which the slow tests count."""
    for name, value in {"_PRACTICE": 4, "_POOL": 256, "_REHEARSALS": 20}.items():
        monkeypatch.setattr(f"rtdefocus.training.calibration.{name}", value)
    monkeypatch.setattr("rtdefocus.training.practice.windows._WINDOWS", 200)
