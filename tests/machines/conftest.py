import pytest

from handrail import Controller, VirtualClock


@pytest.fixture
def clock():
    return VirtualClock("2025-01-06T09:00Z")


@pytest.fixture
def opened(database, clock):
    """Opens the same database again and again, on each store."""
    return lambda *machines, **options: Controller(
        database, machines=machines, clock=clock, **options
    )


@pytest.fixture
def in_memory(clock):
    return lambda *machines, **options: Controller(
        ":memory:", machines=machines, clock=clock, **options
    )
