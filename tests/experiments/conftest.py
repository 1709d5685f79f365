import pytest

from pointasnl_tf.experiments.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, checks its status, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        outcome, output = main(line.split()), "".join(capsys.readouterr())
        assert outcome == status, output
        return output

    return run
