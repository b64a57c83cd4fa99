import pytest

from deap_cluster.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its status and gives its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        returned, output = main(arguments), capsys.readouterr()
        assert returned == status, output.err
        return output

    return run
