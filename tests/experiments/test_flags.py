import pytest

from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.experiments.flags import PRESETS, Flags, preset_names
from pointasnl_tf.experiments.main import main


def parse(command, line):
    flags = Flags(command)
    COMMANDS[command].define(flags)
    flags.parse(line.split())
    return flags


@pytest.mark.parametrize("off", ["--normal False", "--normal=false", "--nonormal", "--normal 0"])
def test_the_releases_spellings_override_the_preset(off):
    flags = parse("train", f"--batch_size 8 --preset modelnet40 {off} --rotation --exp_dir here --gpu -1")
    assert (flags.normal, flags.rotation, flags.log_dir, flags.gpu) == (False, True, "here", ["-1"])
    assert (flags.batch_size, flags.decay_step) == (8, 500_000)


def test_a_flag_file_is_read(tmp_path):
    (tmp_path / "mine.flags").write_text("# mine\n--preset=modelnet10\n--max_epoch=3\n")
    flags = parse("train", f"--flagfile {tmp_path}/mine.flags")
    assert (flags.dataset, flags.max_epoch) == ("modelnet10", 3)


@pytest.mark.parametrize("preset", preset_names())
def test_every_line_of_a_preset_is_a_flag_of_some_command(preset):
    parsed = [parse(command, f"--preset {preset}") for command in ("prepare", "train", "evaluate")]
    for line in (PRESETS / f"{preset}.flags").read_text().splitlines():
        if line.startswith("--"):
            assert any(hasattr(flags, line[2:].partition("=")[0]) for flags in parsed), line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--from_epoch 3", "same command again"),
        ("--max_epochs 3", "Did you mean --max_epoch"),
        ("--batch_size 0", "batch_size"),
        ("--recipe newest", "release|modern"),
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
