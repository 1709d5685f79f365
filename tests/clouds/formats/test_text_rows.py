"""Every row of a table is read, or an error names its line. Cells that are not changed keep their bytes."""

import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pointasnl_tf import clouds

NUM_ROWS = 300
US_FOOT = 1200 / 3937


def table(row="{x},2.5,1.5,a", header="x,y,z,name", **odd):
    """`odd` replaces rows by number, as in _250="..."."""
    rows = [odd.get(f"_{number}", row).format(x=number + 0.5, n=number) for number in range(NUM_ROWS)]
    return "\n".join([header, *rows] if header else rows) + "\n"


def read(tmp_path, content, name="a.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return clouds.read(tmp_path / name, **options)


@pytest.mark.parametrize("place", ["_0", "_7", "_250", "_299"])
@pytest.mark.parametrize(
    "cell", ['12" pipe', '"pole, bent"', '"two\nlines"', '"a\n\n# b\nc"', "#7", '"say ""hi"""', "50%", "", "// x"]
)
def test_any_text_in_a_cell_leaves_every_row(tmp_path, place, cell):
    name = next(csv.reader(io.StringIO(f"{cell},")))[0]
    for row, header in (("{x},2.5,1.5,%s", "x,y,z,name"), ("%s,{x},2.5,1.5", "name,x,y,z")):
        cloud = read(tmp_path, table(row % "a", header, **{place: row % cell}))
        assert (cloud.xyz[:, 0] == np.arange(NUM_ROWS) + 0.5).all()
        assert cloud["name"][int(place[1:])] == name


@pytest.mark.parametrize("header", ["id,x,y,z", "#,x,y,z", None])
def test_ids_that_all_start_like_comments(tmp_path, header):
    cloud = read(tmp_path, table("#{n},{x},2.5,1.5", header), columns=None if header else ["id", "x", "y", "z"])
    assert (cloud.xyz[:, 0] == np.arange(NUM_ROWS) + 0.5).all()


@pytest.mark.parametrize(
    ("odd", "line"),
    [
        ({"_0": "{x},2.5,1.5,pole, bent"}, 2),
        ({"_0": "{x},2.5"}, 2),
        ({"_0": "oops"}, 2),
        ({"_1": "oops"}, 3),
        ({"_250": '{x},2.5,1.5,"12 inch'}, 252),
        ({"_100": '{x},2.5,1.5,"12 inch', "_280": '{x},2.5,1.5,8"'}, 102),
        ({"_5": '{x},2.5,1.5,"two\nlines"', "_250": "{x},2.5,high,a"}, 253),
    ],
)
def test_a_wrong_row_is_named_by_its_line(tmp_path, odd, line):
    with pytest.raises(ValueError, match=rf"a\.csv: line {line} "):
        read(tmp_path, table(**odd))


def test_words_between_tabs_and_notes_that_start_late(tmp_path):
    assert read(tmp_path, table("{x}\t2.5\t1.5\ttree 1 2 3", "x\ty\tz\tname"), "a.tsv")["name"][0] == "tree 1 2 3"
    assert read(tmp_path, table("{x},2.5,1.5,", _250="{x},2.5,1.5,tree"))["name"][250] == "tree"
    assert read(tmp_path, table("{x},2.5,1.5,7", _250="{x},2.5,1.5,tree"))["name"][250] == "tree"


def test_text_where_labels_should_be_is_named_with_its_row(tmp_path):
    with pytest.raises(ValueError, match=r"'label' must hold numbers.*'tree' in row 251"):
        _ = read(tmp_path, table("{x},2.5,1.5,7", "x,y,z,label", _250="{x},2.5,1.5,tree")).labels


def test_unused_cells_keep_their_bytes(tmp_path):
    content = b'Title\r\nid,x,y,z,name,r,g,b\r\n000299,1.50,2,3e0,"B\xe4ume",9,8,7\r\n# so\r\n+1,4,5,6, NA,1,2,3'
    cloud = read(tmp_path, content)
    clouds.write(tmp_path / "b.csv", cloud, np.array([5, 6]))
    expected = content.replace(b",b\r", b",b,prediction\r").replace(b",7\r", b",7,5\r") + b",6\r\n"
    assert (tmp_path / "b.csv").read_bytes() == expected
    clouds.write(tmp_path / "b.csv", cloud, np.array([5, 6]), color_by_class=True)
    assert b'\n000299,1.50,2,3e0,"B\xe4ume",' in (tmp_path / "b.csv").read_bytes()
    clouds.write(tmp_path / "b.tsv", cloud.select(np.array([1, 0])))
    assert (tmp_path / "b.tsv").read_bytes().endswith(b"\n000299\t1.50\t2\t3e0\tB\xe4ume\t9\t8\t7\n")


@pytest.mark.parametrize(
    ("header", "meters"),
    [
        ("X,Y,Z (ft)", [0.3048] * 3),
        ("X (feet),Y (feet),Z (feet)", [0.3048] * 3),
        ("X (ftUS),Y (ftUS),Z (m)", [US_FOOT, US_FOOT, 1]),
        ("Easting [US survey foot],Northing [US survey foot],Elevation", [US_FOOT] * 3),
        ("easting_ft,northing_ft,elev_ft", [0.3048] * 3),
        ("x millimetres,y millimetres,z millimetres", [0.001] * 3),
        ("x,y,z\nft,ft,ft", [0.3048] * 3),
        ("X (east),Y (north),Z (up)", [1] * 3),
    ],
)
def test_stated_units(tmp_path, header, meters):
    np.testing.assert_allclose(read(tmp_path, f"{header}\n1,1,1\n").in_meters().xyz[0], meters, rtol=1e-12)


def test_axes_in_different_units_are_refused(tmp_path):
    with pytest.raises(ValueError, match="different units"):
        read(tmp_path, "x (m),y (ft),z\n1,1,1\n")


CELLS = st.text('ab1 .,;|\t"#%/\n\xe4-', max_size=5)


@settings(max_examples=400)
@given(
    notes=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t| "),
    order=st.permutations(range(5)),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, None]),
    line_break=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
)
def test_a_random_table_keeps_every_row_and_cell_or_raises(
    tmp_path_factory, notes, delimiter, order, quoting, line_break, encoding
):
    """Without `quoting`, cells are joined as they are, as a careless program would."""
    folder, text = tmp_path_factory.getbasetemp(), io.StringIO()
    rows = [("x", "y", "z", "one", "two"), *((n + 0.5, -2.25, 1e-3, *pair) for n, pair in enumerate(notes))]
    rows = [[row[index] for index in order] for row in rows]
    if quoting is None:
        text.writelines(delimiter.join(map(str, row)) + line_break for row in rows)
    else:
        csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_break).writerows(rows)
    is_standard = quoting is not None and (delimiter != " " or quoting != csv.QUOTE_MINIMAL)
    try:
        cloud = read(folder, text.getvalue().encode(encoding), "a.txt")
    except ValueError as error:
        assert not is_standard and re.search(r"line \d+|header|columns", str(error))
        return
    clouds.write(folder / "b.txt", cloud, np.arange(len(cloud)))
    output = clouds.read(folder / "b.txt")
    assert output["prediction"].tolist() == list(range(len(notes)))
    for result in (cloud, output):
        assert result.xyz.tolist() == [[n + 0.5, -2.25, 1e-3] for n in range(len(notes))]
    if is_standard:
        with (folder / "b.txt").open(encoding=encoding, newline="") as file:
            assert [row[:5] for row in csv.reader(file, delimiter=delimiter)] == [list(map(str, row)) for row in rows]
