from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus.cli import main
from rtdefocus.cli.commands.run import _configure
from rtdefocus.core.errors import InputError
from rtdefocus.daemon import config

EXAMPLE = Path(__file__).parents[2] / "examples" / "rtdefocus.toml"
CAMERA = '[cameras.eye]\ndevice = "/dev/video0"\n'


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "a.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return config.load(tmp_path / "a.toml")

    return load_text


def test_the_example_passes_the_check():
    result = CliRunner().invoke(main, ["run", "-c", str(EXAMPLE), "--check"])
    assert result.output.endswith("no mistakes found in front, printer, microscope, stereo, quad\n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", r"like \[cameras.NAME\]"),
        ("[camera.eye]", "unknown key 'camera': did you mean cameras"),
        (CAMERA + "Profil = 'x'", r"\[cameras.eye\] unknown key 'Profil': did you mean profile"),
        (CAMERA + "focus.windw = 1", "unknown key 'focus.windw': did you mean window"),
        (CAMERA + "size = '640x480'", r"\[cameras.eye\] Expected .* at `size`"),
        (CAMERA + "rate = nan", "at `rate`"),
        (CAMERA + "sweep = 'x'", "exactly one of"),
        (CAMERA + "focus.max_step = 1", "needs a stated travel"),
        (CAMERA + "lens.limits = [5, 1]", "lowest position and then"),
        (CAMERA + CAMERA, "line 3"),
        (CAMERA.replace("/dev/video0", "video.mp4") + "gain = 2", "the gain of video.mp4 cannot be set"),
        (CAMERA.replace("eye", '"a/b"'), "cannot be part of a topic"),
        (CAMERA + "[rigs.eye]\nviews = 'x'", "both called eye"),
        ("[rigs.a]\ndevices = ['/dev/video0', '/dev/video0']", "twice"),
        ("publish = 'tcp://*:5555'\n" + CAMERA, "needs CURVE"),
        ("publish = 'tcp://*:5555'\nkey = 'k'\n" + CAMERA, "a list of allowed keys"),
        ("version = 2\n" + CAMERA, "version"),
        ("a = " + "[" * 5000, "a.toml"),
        (CAMERA.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named(load, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(text)


def test_a_file_from_notepad_reads_the_same(load):
    assert load("\ufeff" + CAMERA.replace("\n", "\r\n")) == load(CAMERA)


def test_paths_count_from_the_file_and_names_stay(load, tmp_path):
    text = (
        "[cameras.a]\nsweep = 's'\nprofile = 'p.npz'\nlens.device = 'l.py:L'\n[rigs.r]\ndevices = ['v.mp4', '/dev/x']\n"
    )
    settings = load(text + CAMERA + "profile = 'generic'")
    assert settings.files() == [tmp_path / name for name in ("s", "p.npz", "l.py", "v.mp4")]
    assert settings.cameras["eye"].profile == "generic"


def test_options_are_laid_over_the_file():
    settings = _configure(str(EXAMPLE), {"quality": "best", "mode": "auto", "publish": ("ipc://p",)})
    assert {rig.quality for rig in settings.rigs.values()} == {"best"}
    assert (settings.cameras["front"].focus.mode, settings.cameras["front"].focus.policy) == ("auto", "nearest")
    assert settings.cameras["microscope"].lens.options == {"port": "/dev/ttyUSB0"}


WORDS = [
    "nan",
    "-inf",
    "-1",
    "0",
    "1e400",
    "9" * 5000,
    "[]",
    "[1, 2]",
    "[[1]]",
    "{}",
    "true",
    "1979-05-27",
    '""',
    '"~x/y"',
    '"\\u0000"',
]


@given(st.lists(st.tuples(st.integers(0, 99), st.sampled_from(WORDS) | st.text(max_size=9)), min_size=8, max_size=8))
def test_any_edit_of_the_example_is_a_configuration_or_a_clear_error(tmp_path_factory, edits):
    path = tmp_path_factory.getbasetemp() / "edited.toml"
    lines = [line for line in EXAMPLE.read_text().splitlines() if line and line[0] != "#"]
    for index, value in edits:
        edited = lines.copy()
        edited[index % len(lines)] = f"{lines[index % len(lines)].partition('=')[0]}= {value}"
        path.write_text("\n".join(edited))
        try:
            assert config.load(path).cameras
        except InputError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)
