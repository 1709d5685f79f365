import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pointasnl_tf import clouds
from support.scans import random_cloud

ROWS = "700000.125,4500000.5,-1.25,2\n700001.5,4500002.25,0.001,6\n700003,4500001.75,3,2\n700002.5,4500003,4.5,6\n"
TABLE = np.array([row.split(",") for row in ROWS.split()], float)
PLAIN = "x,y,z,label\n" + ROWS
SAVED_AS = {
    "no header": ROWS,
    "count line": "4\n" + ROWS.replace(",", " "),
    "count line for each scan": "1\n" + ROWS.replace("2\n", "2\n3\n", 1).replace(",", " "),
    "quoted header": '"X","Y","Z","Label"\n' + ROWS,
    "other order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in PLAIN.split()),
    "CloudCompare": "//X,Y,Z,Classification\n4\n" + ROWS,
    "numpy header": "# x y z label\n" + ROWS.replace(",", " "),
    "pandas": "0,1,2,3\n" + ROWS,
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": ROWS.replace(",", " ").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "runs of spaces": "  " + PLAIN.replace(",", " \t  ").replace("\n", " \n   "),
    "spaces after commas": PLAIN.replace(",", ", "),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + ROWS,
    "UTF-16": PLAIN.encode("utf-16"),
    "Windows title": "Relev\xe9 2024,,,\n\n".encode("cp1252") + PLAIN.encode(),
    "units": "X (m),Y (m),Z (m),Class\nm,m,m,-\n" + ROWS,
    "empty rows": PLAIN.replace("6\n", "6\n,,,\n\n"),
    "empty columns": PLAIN.replace("\n", ",,\n"),
    "comments": PLAIN.replace("6\n", "6\n# a, b, c, d\n"),
    "no last line break": PLAIN.strip(),
}


def read(tmp_path, content, **options):
    (tmp_path / "a.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return clouds.read(tmp_path / "a.txt", **options)


@pytest.mark.parametrize("name", SAVED_AS)
def test_the_same_cloud_however_it_was_saved(tmp_path, name):

    cloud = read(tmp_path, SAVED_AS[name])
    clouds.write(tmp_path / "b.txt", cloud, cloud.labels + 1, TABLE[:, 2])
    output = clouds.read(tmp_path / "b.txt")
    for result in (cloud, output):
        np.testing.assert_array_equal(np.column_stack([result.xyz, result.labels]), TABLE)
    assert (output["prediction"] == TABLE[:, 3] + 1).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("0.001", "abc"), "line 3 has 'abc'"),
        (ROWS.replace("-1.25", "abc"), "line 1 has 'abc'"),
        (PLAIN.replace("700003", "#VALUE!"), "line 4 has '#VALUE!'"),
        (ROWS.replace("\n", "m\n"), "column 4 holds '2m'"),
        (ROWS.replace("-1.25,", ""), "line 1 has 3 values"),
        (PLAIN + "700000,45", "line 6 has 2 values"),
        (PLAIN.replace(",", ";").replace("700003", "700,003"), "line 4 has '700,003'.*decimal mark"),
        (PLAIN.replace(".", ","), "line 4 has 5 values"),
        ("5\n" + ROWS, "claims 5 points"),
        ("a,b,c,d\n" + ROWS, "no x, y and z: a, b, c, d.*`columns`"),
        ("x,y,z,z\n" + ROWS, "two columns 'z'"),
        ("x,y,z\n", "no rows of numbers"),
        ("".join(f"{n},{row[:-2]}\n" for n, row in enumerate(ROWS.split())), "`columns="),
        (bytes(range(256)) * 9, ""),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"a\.txt: .*({message})"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "names", ["intensity", "label", "color", "normal", "color label", "normal label", "color normal", "intensity label"]
)
def test_columns_without_names_are_known_by_their_values(tmp_path, names):
    cloud = random_cloud()
    directions = np.random.default_rng(0).normal(size=(len(cloud), 3))
    cloud = cloud.with_fields(normal=directions / np.linalg.norm(directions, axis=1, keepdims=True))
    fields = clouds.expand_names(names.split())
    np.savetxt(tmp_path / "a.xyz", np.column_stack([cloud.xyz, *(cloud[name] for name in fields)]))
    assert tuple(clouds.read(tmp_path / "a.xyz").fields) == fields


def test_ambiguous_columns_must_be_named(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.random.default_rng(0).integers(0, 256, (300, 7)))
    with pytest.raises(ValueError, match="`columns=x,y,z,intensity,red,green,blue` or `columns=x,y,z,red,green"):
        clouds.read(tmp_path / "a.txt")
    cloud = clouds.read(tmp_path / "a.txt", columns=["x", "y", "z", "_", "rgb", "label"])
    assert list(cloud.fields) == ["column_4", "red", "green", "blue"]


def test_text_gaps_and_long_numbers_survive(tmp_path):
    content = 'x,y,z,note,time\n1.5,2,,"oak, old",1700000000123456789\n3,4,5,elm,1700000000123456781\n'
    clouds.write(tmp_path / "b.txt", read(tmp_path, content))
    cloud = clouds.read(tmp_path / "b.txt")
    np.testing.assert_array_equal(cloud.xyz, [[1.5, 2, np.nan], [3, 4, 5]])
    assert (cloud["note"][0], cloud["time"][1]) == ("oak, old", 1700000000123456781)


def test_a_unit_in_the_header_is_used_unless_overridden(tmp_path):
    content = "X [mm] Y [mm] Z [mm]\n1000 2000 500\n"
    assert read(tmp_path, content).in_meters().xyz.tolist() == [[1, 2, 0.5]]
    assert read(tmp_path, content, unit="cm").in_meters().xyz.tolist() == [[10, 20, 5]]


def test_pts_holds_only_what_its_readers_know(tmp_path):
    content = "2\n0.50 1 2 -7 1 2 3\n3 4 5 -7 1 2 3\n"
    (tmp_path / "a.pts").write_text(content)
    cloud = clouds.read(tmp_path / "a.pts")
    assert list(cloud.fields) == ["intensity", "red", "green", "blue"]
    clouds.write(tmp_path / "b.pts", cloud)
    assert (tmp_path / "b.pts").read_text() == content
    clouds.write(tmp_path / "b.pts", cloud.select(slice(1, 2)))
    assert (tmp_path / "b.pts").read_text() == "1\n3 4 5 -7 1 2 3\n"
    clouds.write(tmp_path / "b.pts", clouds.PointCloud([[1, 2, 3]], {"color": [[0.0, 0.2, 1.0]]}))
    assert (tmp_path / "b.pts").read_text() == "1\n1 2 3 0 0 51 255\n"
    with pytest.raises(ValueError, match=r"c\.pts: .*no column for predictions.*\.ply"):
        clouds.write(tmp_path / "c.pts", cloud, np.array([8, 9]))
    with pytest.raises(ValueError, match=r"c\.pts: PTS has no column for label"):
        clouds.write(tmp_path / "c.pts", random_cloud())


@given(xyz=arrays(np.float64, st.tuples(st.integers(1, 5), st.just(3)), elements=st.floats(-1e9, 1e9)))
def test_coordinates_survive_to_the_last_digit(tmp_path_factory, xyz):
    path = tmp_path_factory.getbasetemp() / "digits.xyz"
    clouds.write(path, clouds.PointCloud(xyz))
    np.testing.assert_array_equal(np.loadtxt(path, ndmin=2), xyz)
    np.testing.assert_array_equal(clouds.read(path).xyz, xyz)


def test_reading_numbers_with_repair(tmp_path):
    (tmp_path / "a.txt").write_bytes(b" 1  2\t3 \r\n4 5.\x100 6\n7 8\n")
    assert clouds.read_numbers(tmp_path / "a.txt", repair=True).tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(ValueError, match=r"a\.txt"):
        clouds.read_numbers(tmp_path / "a.txt")
