import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.files.sweeps import read_sweep, write_sweep

POSITIONS = [-0.5, 2.0, 1250.25]


def fill(folder, names=("a.png", "b.png", "c.png"), table=None):
    """Each image is as bright as its place in `names`."""
    folder.mkdir(exist_ok=True)
    for index, name in enumerate(names):
        cv2.imwrite(str(folder / name), np.full((6, 8, 3), 10 * index, np.uint8))
    if table is not None:
        (folder / "positions.csv").write_bytes(table.encode() if isinstance(table, str) else table)
    return folder


def contents(sweep):
    return sweep.positions.tolist(), [int(sweep.image(index).flat[0]) for index in range(len(sweep))]


@pytest.mark.parametrize(
    "table",
    [
        "file,position\na.png,-0.5\nb.png,2\nc.png,1250.25\n",
        "file,position\nc.png,1250.25\na.png,-.5\nb.png,+2e0",
        "\ufefffile;position\r\na.png;-0,5\r\nb.png;2\r\nc.png;1250,25\r\n",
        "sep=;\nfile;position\na.png;−0,5\nb.png;2,000\nc.png;1.250,25\n",
        'file,position\na.png,"-0,5"\nb.png,2\nc.png,"1 250,25"\n',
        'file,position\n"a.png",-0.5\n"b.png",2.000\n"c.png","1,250.25"\n',
        "Sweep of the file, position by hand\n,\n\nFile , Position\n\n a.png , -0.5\n,\nb.png,2,\nc.png,1250.25\n\n",
        "n\tPOSITION (µm)\tnote\tFile Name\n1\t-0.5\ta;b,c\tA.PNG\n2\t2\t\t.\\b.png\n3\t1250.25\t\tc.png\n",
        "# by hand\nimage  focus\na.png  -0.5\n#x.png  1\nb.png  2\nc.png  1250.25\r",
        "file,position\na.png,-0.5\n# x.png,1\nfile,position\nb.png,2\nc.png,1250.25\n",
        "a.png,-0.5\nb.png,2\nc.png,1250.25\n",
        "Höhe;Bild\n-0,5;a.png\n2;b.png\n1250,25;c.png\n".encode("cp1252"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, table):
    assert contents(read_sweep(fill(tmp_path, table=table))) == (POSITIONS, [0, 10, 20])


@pytest.mark.parametrize(
    ("names", "positions"),
    [
        (["2.png", "10.png", "100.png"], [2, 10, 100]),
        (["-1.5.png", "0.tif", "2,5.PNG"], [-1.5, 0, 2.5]),
        (["focus-5.png", "focus-10.png", "focus-15.png"], [5, 10, 15]),
        (["z-2um.png", "z-1um.png", "z0um.png"], [-2, -1, 0]),
        (["cam2_-3.png", "cam2_-2.png", "cam2_-1.png"], [-3, -2, -1]),
        (["img3_pos_0.25.png", "img2_pos_0.5.png", "img1_pos_0.75.png"], [0.25, 0.5, 0.75]),
    ],
)
def test_positions_in_names(tmp_path, names, positions):
    for stray in (".DS_Store", "._2.png", "Thumbs.db", "notes 7.txt", "results.csv"):
        (tmp_path / stray).write_text("x")
    assert contents(read_sweep(fill(tmp_path, names))) == (positions, [0, 10, 20])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.png,1\nd.png,2", r"positions.csv line 3: there is no image 'd.png'"),
        ("a.png,1\n\nb.png,1.0", r"line 4: b.png repeats a.png's position"),
        ("a.png,1\nA.png,2", r"line 3: A.png is listed twice"),
        ("a.png,1\nb.png", r"line 3 has no position"),
        ("a.png,1\nb.png,2 mm", r"line 3: the position '2mm' is not a number"),
        ("a.png,1\nb.png,nan", r"line 3: the position 'nan' is not a number"),
        ("a.png,0,5\nb.png,1,5", r"line 2 has more cells than the heading; with decimal commas"),
        ('a.png,500\nb.png,"1,250"', r"line 3: 1,250 could mean thousands or a fraction; write 1250 .* or 1,2500"),
        ('a.png,0.5\nb.png,"1,5"', r"line 3: the position '1,5' is not a number"),
        ("a.png,1", "fewer than two images"),
        ("", "lists no images"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_sweep(fill(tmp_path, table=f"file,position\n{rows}\n"))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1_10.png", "2_20.png"], "several numbers"),
        (["1.png", "2.png", "stacked.png"], "from the name of .*stacked.png"),
        (["1.png", "01.jpg"], "repeats"),
        ([], "fewer than two images"),
    ],
)
def test_unclear_names_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_sweep(fill(tmp_path, names))


@pytest.mark.parametrize("name", ["position.csv", "positions.csv.txt", "Positions.xlsx"])
def test_a_misnamed_table_is_not_passed_over(tmp_path, name):
    (fill(tmp_path, ["1.png", "2.png"]) / name).write_text("file,position\n1.png,7\n2.png,9\n")
    with pytest.raises(InputError, match=f"{name} would not be read"):
        read_sweep(tmp_path)


def test_images_of_any_kind_but_one_size(tmp_path):
    fill(tmp_path, [], "file,position\na.tif,1\nb.png,2\nc.png,3\nd.png,4\n")
    cv2.imwrite(str(tmp_path / "a.tif"), np.full((6, 8), 40000, np.uint16))
    cv2.imwrite(str(tmp_path / "b.png"), np.full((6, 8, 4), (1, 2, 3, 255), np.uint8))
    cv2.imwrite(str(tmp_path / "c.png"), np.zeros((6, 9), np.uint8))
    (tmp_path / "d.png").write_text("damaged")
    sweep = read_sweep(tmp_path)
    assert sweep.image(0)[0, 0] == 40000
    assert sweep.image(1)[0, 0].tolist() == [3, 2, 1]
    with pytest.raises(InputError, match=r"line 4: c.png is 9×6, but a.tif is 8×6"):
        sweep.image(2)
    with pytest.raises(InputError, match=r"d.png: it is damaged"):
        sweep.image(3)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_what_is_written_reads_back_exactly(tmp_path, dtype):
    images = (np.random.default_rng(0).random((3, 6, 8, 3)) * (1 if dtype == np.float32 else 255)).astype(dtype)
    sweep = write_sweep(tmp_path / "new", zip([1 / 3, 1.25, 1e-7], map(Picture.of, images)))
    assert sweep.positions.tolist() == [1e-7, 1 / 3, 1.25]
    assert np.array_equal([sweep.image(index) for index in (1, 2, 0)], images)
    with pytest.raises(InputError, match="not empty"):
        write_sweep(tmp_path / "new", [])


PIECES = ["file", "position", "a.png", "b.png", "1", "2.5", "-", ",", ";", " ", '"', "\n", "\r", "#", "\0", "/", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["", "file,position\na.png,0\n"]))
def test_any_table_gives_a_sweep_or_one_line(tmp_path, pieces, start):
    try:
        sweep = read_sweep(fill(tmp_path, table=start + "".join(pieces)))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert (np.diff(sweep.positions) > 0).all()
