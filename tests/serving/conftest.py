import contextlib

import pytest

from serving.harness import running


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """A server with the default options, for tests that leave no request waiting."""
    with running(tmp_path_factory.mktemp("stand_in")) as client:
        yield client


@pytest.fixture
def start(tmp_path):
    """Starts a server with some options, for one test."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(running(tmp_path / "exports", **options))
