import subprocess
import sys
from pathlib import Path

import pytest

from pointasnl_tf import workflows
from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.experiments.main import main
from pointasnl_tf.workflows.settings import preset_names, read_preset


def parse(command, line):
    return Flags(command, COMMANDS[command].config).parse(["--data=data", *line.split()])


@pytest.mark.parametrize("off", ["--normal False", "--normal=false", "--nonormal", "--normal 0"])
def test_the_original_codes_spellings_override_the_preset(off):
    config = parse("train", f"--batch_size 8 --preset modelnet40 {off} --rotation --exp_dir here --gpu -1")
    assert (config.normal, config.rotation, config.log_dir, config.gpu) == (False, True, "here", [-1])
    assert (config.batch_size, config.decay_step) == (8, 500_000)


def test_a_flag_file_is_read(tmp_path):
    (tmp_path / "mine.flags").write_text("# mine\n--preset=modelnet10\n--max_epoch=3\n")
    config = parse("train", f"--flagfile {tmp_path}/mine.flags")
    assert (config.dataset, config.epochs) == ("modelnet10", 3)


def test_ids_come_in_ranges():
    config = parse("train", "--label_map 3-5:5,-1:0,9:2 --ignore_labels 0,13-15")
    assert (config.label_map, config.ignore_labels) == ({3: 5, 4: 5, 5: 5, -1: 0, 9: 2}, [0, 13, 14, 15])


@pytest.mark.parametrize("preset", preset_names())
def test_every_line_of_a_preset_is_a_setting_of_some_command(preset):
    configs = [parse(command, f"--preset {preset}") for command in ("prepare", "train", "evaluate")]
    assert read_preset(preset).keys() <= {each.flag for config in configs for each in config.settings().values()}


@pytest.mark.parametrize(
    ("line", "status"), [("--help", 0), ("train --help", 0), ("--version", 0), ("train --dat x", 1), ("predict", 1)]
)
def test_help_and_wrong_flags_need_no_tensorflow(line, status):
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("pointasnl"), *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status and "pointasnl_tf.experiments.main" in result.stderr
    assert not [name for name in ("tensorflow", "numpy", "Traceback") if name in result.stderr]


def test_a_command_with_a_progress_bar_exits_without_a_warning():
    program = "import tqdm; from pointasnl_tf.experiments import main; main.main = lambda: tqdm.tqdm(disable=True).n"
    result = subprocess.run([sys.executable, "-c", f"{program}; main.run_and_exit()"], capture_output=True, check=True)
    assert b"leaked" not in result.stderr


def test_a_fault_of_ours_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(workflows, "demo", lambda config: int("no number"), raising=False)
    with pytest.raises(ValueError, match="invalid literal"):
        main(["demo"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--from_epoch 3", "same command again"),
        ("--max_epochs 3", "Did you mean --max_epoch"),
        ("--batch_size 0", "batch_size"),
        ("--recipe newest", "release, modern"),
        ("--preset nothing", "modelnet10"),
        ("--log_dir", "needs a value"),
        ("stray", "belongs to no flag"),
    ],
)
def test_wrong_flags_say_what_to_do(line, message):
    with pytest.raises(ValueError, match=message):
        parse("train", line)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example_and_only_the_commands_flags(command, capsys):
    assert main([command, "--help"]) == 0
    text = capsys.readouterr().out
    assert f"  pointasnl {command}" in text
    assert "--logtostderr" not in text
    assert ("--learning_rate" in text) == (command in ("train", "six_fold"))
