import pytest

from rgbconv_cli.engine import threads


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 16), (None, 16)])
def test_a_container_quota_bounds_the_cores(monkeypatch, tmp_path, quota, cores):
    path = tmp_path / "cpu.max"
    if quota:
        path.write_text(quota)
    monkeypatch.setattr(threads, "_CONTAINER_QUOTA", str(path))
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert threads.usable_cores() == cores


def test_outcomes_are_handed_on_in_order():
    seen = []
    threads.for_each(lambda n: sum(range(n % 7 * 9000)), range(200), 4, lambda n, _: seen.append(n))
    assert seen == list(range(200))


def test_a_failure_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.for_each(lambda n: 1 / (n - 50), range(100), 4)
