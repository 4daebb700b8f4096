from contextlib import chdir
from dataclasses import replace

import pytest

from fscal import InputError
from fscal.cli.train_options import parse, save_options
from fscal.training.presets import PRESETS


def parsed(folder, text, *flags):
    (folder / "a.toml").write_bytes(text.encode())
    return parse(["--settings", str(folder / "a.toml"), *flags])


def test_flags_override_the_file_and_the_file_the_preset(tmp_path):
    text = 'preset = "Paper"\nseed = 3\nshots = 2\nmatch = false\nalign = false\ndata = "videos"'
    options = parsed(tmp_path, text, "--seed", "0", "--match")
    assert options.training == replace(PRESETS["paper"].training, shots=2)
    assert options.network == replace(PRESETS["paper"].network, align=False)
    assert options.data == tmp_path.resolve() / "videos"
    assert parsed(tmp_path, text, "--preset", "demo").network == replace(
        PRESETS["demo"].network, align=False, match=False
    )


@pytest.mark.parametrize(
    "text",
    [
        'learning-rate = 3e-4\nanchors = [2, 4.5]\nmax-gradient-norm = "None"',
        '\ufeff# mine\r\n\r\nLearning_Rate = "3e-4"\r\nanchors=[2.0,4.5]\r\nmax_gradient_norm = "none"\r\n',
        "[network]\nanchors = [2, 4.5,]\n[Training]\n--learning-rate = 3E-4\nmax-gradient-norm = 'None'",
    ],
)
def test_a_file_reads_the_same_however_it_was_typed(tmp_path, text):
    options = parsed(tmp_path, text)
    assert options.network == replace(PRESETS["demo"].network, anchors=(2, 4.5))
    assert options.training == replace(PRESETS["demo"].training, learning_rate=3e-4, max_gradient_norm=None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lerning-rate = 1", "is it learning-rate"),
        ("seed = 1\n[training]\nSeed = 2", "given twice"),
        ("learning-rate = nan", "learning-rate = nan"),
        ("iterations = 0", "iterations = 0"),
        ("iterations = true", "iterations = True"),
        ("seed: 1", "not valid TOML.*line 1"),
        ("", "no settings"),
        ("version = 2", "version 2"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"a.toml: .*{cause}"):
        parsed(tmp_path, text)


def test_a_runs_own_file_gives_its_settings_from_anywhere(tmp_path):
    name = 'é "鼠" \\ 🐭'
    with chdir(tmp_path):
        options = parse(["--preset", "paper", "--data", name, "--anchors", "1.5", "3", "--prefetch", "1"])
        save_options(options, tmp_path / "run")
    again = parse(["--settings", str(tmp_path / "run" / "settings.toml")])
    assert (again.network, again.training, again.run) == (options.network, options.training, options.run)
    assert again.data == tmp_path.resolve() / name


def test_the_usage_line_names_the_command(capsys):
    with pytest.raises(SystemExit):
        parse(["--help"])
    assert capsys.readouterr().out.startswith("usage: fscal train ")


def test_the_help_describes_each_group_of_options(capsys):
    with pytest.raises(SystemExit):
        parse(["--help"])
    shown = capsys.readouterr().out
    for start in ("What the network is", "How the network is trained", "How a run loads"):
        assert start in shown
