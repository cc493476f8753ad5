import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a warehouse go to one process."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("corpus" if item.path.parent.name == "corpus" else item.path.stem))
