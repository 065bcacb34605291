import pytest
from support.sweeps import NOTED


@pytest.fixture(autouse=True)
def _folder_with_a_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "noted.py").write_text(NOTED)
