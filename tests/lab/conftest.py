import tempfile
from pathlib import Path

import pytest

from tests.lab.lab import Lab
from tests.rigs.gate import Gate
from tests.runs.task_folders import write_tasks


@pytest.fixture
def tasks(tmp_path):
    return write_tasks(tmp_path / "tiny", "alpha", "beta")


@pytest.fixture
def lab(new_on_postgresql, tmp_path):
    started = Lab(new_on_postgresql(), tmp_path)
    yield started
    started.close()


@pytest.fixture
def gate(lab):
    """Outside pytest's folders, which some workers cannot see."""
    with tempfile.TemporaryDirectory() as folder, Gate(Path(folder)) as gate:
        yield gate
