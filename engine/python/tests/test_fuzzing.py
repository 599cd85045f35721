"""A few hundred cases of the fuzzer in tests/fuzz."""

from pathlib import Path


def test_random_arguments_give_a_result_or_an_exception(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "tests/fuzz")
    from python_arguments import Fuzzer

    fuzzer = Fuzzer(["portable"])
    accepted = [case for case in range(300) if fuzzer.run(case)]
    assert 75 < len(accepted) < 225
