import pytest

# Imported here alone, as each import would start a server of its own.
from support.places import places, s3_server  # noqa: F401


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a warehouse go to one process, but for those that take longer than it does to make."""
    for item in items:
        group = "corpus" if item.path.parent.name == "corpus" else item.path.stem
        if item.path.stem != "test_every_command":
            item.add_marker(pytest.mark.xdist_group(group))
