"""Checks that the speed sweep, benchmarks/sweep.py, covers the public functions."""

from pathlib import Path

import pytest

import qsvd


@pytest.fixture
def table(monkeypatch):
    for name in ("quaternion", "skimage", "mahotas"):
        pytest.importorskip(name)
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    import sweep_table

    return sweep_table


def test_each_public_function_has_a_rival_or_a_reason(table):
    public_names = {
        name
        for module in (qsvd, qsvd.texture)
        for name in module.__all__
        if callable(getattr(module, name))
    }
    timed_names = set(map(table.get_function_name, table.ENTRIES))
    assert public_names - timed_names == set(table.NO_RIVAL)
    assert timed_names <= public_names
    assert all(table.NO_RIVAL.values())


def test_each_entry_calls_its_function_and_a_rival(table):
    for name, entry in table.ENTRIES.items():
        problem = table.Problem((), 4, 4 if entry.is_square else 3, 2, "float64")
        call, *rivals = filter(callable, entry.make_calls(problem))
        assert call.func.__name__ == table.get_function_name(name)
        call()
        assert rivals
        for rival in rivals:
            rival()
