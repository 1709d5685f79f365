"""Labelling many tiles: resuming, lists of files, a cluster, and the report."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import distributed
import matplotlib.image
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.experiments.main import main
from pointasnl_tf.workflows.reporting import survey as survey_report
from pointasnl_tf.workflows.reporting.raster import CLASS
from pointasnl_tf.workflows.tiling.records import Records
from support.scans import MAP_ORIGIN, street, write_las, write_street
from support.toy_scenes import street_segmenter

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


@pytest.fixture(scope="module")
def task():
    return street_segmenter()


def write_tiles(folder, columns, rows=1):
    for seed, (row, column) in enumerate(np.ndindex(rows, columns)):
        cloud = street(1200, seed, (20 * column, 20 * row))
        write_las(folder / f"{row}_{column}.laz", cloud.xyz, intensity=cloud["intensity"], classification=cloud.labels)
    return folder


def contents(folder):
    """Of all files but the records."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files if not path.match(".pointasnl/[!.]*.npz")}


def redone(outcome):
    return sorted(path.stem for path in set(outcome.written) - set(outcome.skipped))


def test_a_tile_is_redone_only_if_its_input_a_neighbour_the_model_or_an_option_has_changed(task, tmp_path, caplog):
    tiles, out = write_tiles(tmp_path / "tiles", 4), tmp_path / "out"
    everything = redone(pa.tasks.predict_files(task, tiles, out))
    assert len(everything) == 4 and f"[4/4] {out / '0_3.laz'}: 1,200 points" in caplog.text
    assert redone(pa.tasks.predict_files(task, tiles, out)) == []

    moved = [shutil.copytree(each, tmp_path / f"moved_{each.name}", copy_function=shutil.copy) for each in (tiles, out)]
    assert redone(pa.tasks.predict_files(task, *moved)) == []

    (out / "0_3.laz").unlink()
    write_street(tiles / "0_0.laz", 9)
    assert redone(pa.tasks.predict_files(task, tiles, out)) == ["0_0", "0_1", "0_3"]
    assert redone(pa.tasks.predict_files(task, tiles, out, color_by_class=True)) == everything
    other = pa.tasks.with_settings(task)
    assert redone(pa.tasks.predict_files(other, tiles, out, color_by_class=True)) == []
    other.network.head.set_weights([2 * each for each in other.network.head.get_weights()])
    assert redone(pa.tasks.predict_files(other, tiles, out, color_by_class=True)) == everything


def test_a_change_that_keeps_the_size_and_the_time_of_an_input_is_noticed(task, tmp_path):
    path = write_street(tmp_path / "in/a.las")
    before = path.stat()
    pa.tasks.predict_files(task, path.parent, tmp_path / "out")
    os.utime(write_street(path, seed=1), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert redone(pa.tasks.predict_files(task, path.parent, tmp_path / "out")) == ["a"]


def test_a_stop_between_the_record_and_the_output_leaves_a_folder_that_resumes(task, tmp_path, monkeypatch):
    tiles, out = write_tiles(tmp_path / "tiles", 1), tmp_path / "out"
    pa.tasks.predict_files(task, tiles, out)
    write = Records.write
    monkeypatch.setattr(Records, "write", lambda *arguments: write(*arguments) or sys.exit())
    with pytest.raises(SystemExit):
        pa.tasks.predict_files(task, tiles, out, color_by_class=True)
    monkeypatch.undo()
    assert redone(pa.tasks.predict_files(task, tiles, out, color_by_class=True)) == ["0_0"]
    assert pa.clouds.read(out / "0_0.laz")["red"].any()


@pytest.mark.parametrize("num_kills", [2, pytest.param(12, marks=pytest.mark.slow)])
def test_a_job_that_is_killed_at_random_moments_gives_the_same_files(task, tmp_path, num_kills):
    tiles, out = write_tiles(tmp_path / "tiles", 20, 10), tmp_path / "out"
    pa.tasks.predict_files(task, tiles, tmp_path / "unbroken")
    random, done = np.random.default_rng(0), {}
    command = [sys.executable, "-m", "support.tile_processes", tiles, out]
    for _ in range(num_kills):
        with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
            lines = (line for line in process.stdout if line.startswith("["))
            for _ in range(random.integers(1, 150 // num_kills)):
                next(lines)
            time.sleep(random.uniform(0, 0.03))
            process.kill()
        now = {path: path.stat().st_ino for path in out.glob("[0-9]*.laz")}
        assert now.items() > done.items()
        done = now
    outcome = pa.tasks.predict_files(task, tiles, out)
    assert set(outcome.skipped) == set(done) and len(outcome.written) == 200
    assert contents(out) == contents(tmp_path / "unbroken")


def test_a_cluster_that_loses_a_worker_and_meets_a_damaged_tile_gives_the_same_files(task, tmp_path, monkeypatch):
    tiles = write_tiles(tmp_path / "tiles", 8, 5)
    (tiles / "2_2.laz").write_bytes((tiles / "2_2.laz").read_bytes()[:2000])
    local = pa.tasks.predict_files(task, tiles, tmp_path / "local")
    options = {"n_workers": 0, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # A default client would hide that the command line has none.
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--preload", "support.toy_scenes"]
        workers = [subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) for _ in range(2)]
        add = survey_report.SurveyReport.add

        def kill_midway(report, *arguments):
            add(report, *arguments)
            if len(report.summaries) == 15:
                workers[0].send_signal(signal.SIGKILL)

        try:
            client.wait_for_workers(2, timeout=60)
            monkeypatch.setattr(survey_report.SurveyReport, "add", kill_midway)
            monkeypatch.chdir(tmp_path)
            outcome = pa.tasks.predict_files(task, "tiles", "cluster", scheduler=client)
            assert workers[0].wait(10) == -signal.SIGKILL
            assert (
                len(pa.tasks.predict_files(task, tiles, "cluster", scheduler=cluster.scheduler_address).skipped) == 39
            )
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert outcome.failures == local.failures and list(outcome.failures) == [tiles / "2_2.laz"]
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local") and len(outcome.written) == 39


@pytest.mark.parametrize("input", ["'tiles/*/0_[01].laz'", "tiles/a/0_0.laz tiles/b/0_1.laz", "list.txt"])
def test_the_input_may_be_a_pattern_or_a_list(task, tmp_path, monkeypatch, input):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pa.tasks, "from_pretrained", lambda name: task)
    write_tiles(tmp_path / "tiles/a", 1)
    write_street(tmp_path / "tiles/b/0_1.laz", corner=(20, 0))
    write_street(tmp_path / "tiles/b/0_2.laz")
    Path("list.txt").write_text("\ufefftiles/a/0_0.laz\r\n\r\ntiles/b/0_1.laz\r\n./tiles/a/0_0.laz\r\n")
    assert main(["predict", "--pretrained", "airborne", "--input", *input.strip("'").split(), "--output", "out"]) == 0
    assert sorted(map(str, contents(Path("out")))) == ["a/0_0.laz", "b/0_1.laz"]


def test_a_missing_file_of_a_list_fails_alone_and_a_pattern_must_match(task, tmp_path):
    outcome = pa.tasks.predict_files(task, [write_street(tmp_path / "a.laz"), tmp_path / "b.laz"], tmp_path / "out")
    assert len(outcome.written) == 1 and "No such file" in outcome.failures[tmp_path / "b.laz"]
    with pytest.raises(pa.InputError, match="No file matches"):
        pa.tasks.predict_files(task, tmp_path / "*.e57", tmp_path / "out")


@pytest.fixture
def maps(monkeypatch):
    """The raster of each map that is written, by its file's name."""
    found, write = {}, survey_report.write_maps
    monkeypatch.setattr(
        survey_report, "write_maps", lambda path, *rest: found.update({path.name: rest[0]}) or write(path, *rest)
    )
    monkeypatch.setattr(survey_report, "_NUM_WORST", 1)
    return found


def value_at(raster, layer, x, y):
    """The mean over 6 m around a place."""
    column, row = ((MAP_ORIGIN[:2] + np.array([x, y]) - raster.corner) / raster.pixel).astype(int)
    reach = int(3 / raster.pixel)
    return np.nanmean(raster.layers[layer][row - reach : row + reach + 1, column - reach : column + reach + 1])


def spoil(path, **changes):
    """Changes the fields of the tile's north-east quarter."""
    cloud = pa.clouds.read(path)
    is_spoilt = ((cloud.xyz - MAP_ORIGIN)[:, :2] % 20 > 10).all(axis=1)
    fields = {
        name: np.where(is_spoilt, changes.get(name, cloud[name]), cloud[name])
        for name in ("intensity", "classification")
    }
    path.unlink()
    write_las(path.with_name(f"={path.name}"), cloud.xyz, **fields)


def test_the_report_leads_to_the_doubtful_place_also_after_the_job_is_done(task, tmp_path, caplog, maps):
    tiles = write_tiles(tmp_path / "tiles", 3, 2)
    spoil(tiles / "1_2.laz", intensity=600)
    (tiles / "empty.laz").touch()
    pa.tasks.predict_files(task, tiles, tmp_path / "out")
    counts = np.bincount(np.concatenate([pa.clouds.read(path).labels for path in tmp_path.glob("out/*.laz")]))
    assert f"{counts[6]:,} {counts[6] / counts.sum():7.1%}" in caplog.text and "1  =1_2.laz: confidence" in caplog.text

    assert redone(pa.tasks.predict_files(task, tiles, tmp_path / "out", dump_dir=tmp_path / "report")) == []
    first, *_, last = csv.DictReader((tmp_path / "report/tiles.csv").read_text().splitlines())
    output = pa.clouds.read(tmp_path / "out/=1_2.laz")
    assert (first["file"], first["points"], last["file"]) == ("'=1_2.laz", "1200", "empty.laz") and last["error"]
    assert float(first["confidence"]) == pytest.approx(output["confidence"].mean(), abs=1e-4)
    assert float(first["share of 6 block"]) == pytest.approx((output.labels == 6).mean(), abs=1e-4)
    assert float(first["x_min"]) == pytest.approx(MAP_ORIGIN[0] + 40, abs=0.2)
    for name, raster in maps.items():
        assert value_at(raster, "confidence", 55, 35) < 0.6 < 0.9 < value_at(raster, "confidence", 45, 25)
        assert set(np.unique(np.nan_to_num(raster.layers[CLASS]))) <= {0, 2, 6}
        assert matplotlib.image.imread(tmp_path / "report" / name).shape[1] > 1000
    assert sorted(maps) == ["survey.png", "worst_1.png"]


def test_evaluation_scores_each_file_and_maps_its_errors(task, tmp_path, maps):
    tiles = write_tiles(tmp_path / "tiles", 2)
    spoil(tiles / "0_1.laz", classification=9)
    pa.tasks.score_files(task, tiles, dump_dir=tmp_path / "scores")
    worst, best = csv.DictReader((tmp_path / "scores/tiles.csv").read_text().splitlines())
    alone = pa.tasks.score_files(task, tiles / "=0_1.laz")
    assert float(worst["mean_iou"]) == pytest.approx(alone.mean_iou, abs=0.01) and float(best["accuracy"]) > 0.98
    assert (worst["iou of water"], best["iou of water"]) == ("0.0", "")
    assert value_at(maps["survey.png"], "errors", 35, 15) == 1 and value_at(maps["survey.png"], "errors", 25, 5) < 0.05


def test_degenerate_files_are_mapped_too(task, tmp_path, maps):
    for name, xyz in {"one": np.ones((1, 3)), "line": np.arange(150.0).reshape(-1, 3) * (1, 0, 0)}.items():
        pa.clouds.write(tmp_path / f"in/{name}.ply", PointCloud(xyz, {"intensity": np.full(len(xyz), 900)}))
    assert not pa.tasks.predict_files(task, tmp_path / "in", tmp_path / "out", dump_dir=tmp_path / "report").failures
    assert np.nanmax(maps["survey.png"].layers[CLASS]) == 6
