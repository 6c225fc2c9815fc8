"""Each public call says what it returns, and has an example that runs."""

import doctest
import inspect

import pytest

import whenfit

CALLS = [name for name in whenfit.__all__ if inspect.isfunction(getattr(whenfit, name))]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_says_what_it_returns_and_its_example_runs(name):
    text = inspect.getdoc(getattr(whenfit, name))
    assert "\nReturns:\n" in text
    assert f"whenfit.{name}(" in text.partition("\nExample:\n")[2]
    failed, attempted = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, 0))
    assert attempted
    assert not failed
