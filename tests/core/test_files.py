import errno
import os
import zipfile
from pathlib import Path

import pytest

from geogen.core.files import check_output, check_raster, file_stamp, new_file, new_folder, publish_all
from geogen.errors import InputError, OutputError


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_file_appears_only_when_whole(tmp_path):
    with new_file(tmp_path / "new" / "a.txt", overwrite=False) as draft:
        draft.write_text("whole")
        assert not (tmp_path / "new" / "a.txt").exists()
    assert names(tmp_path / "new") == ["a.txt"]


def test_a_failure_keeps_the_old_file_and_leaves_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(InputError), new_file(tmp_path / "a.txt", overwrite=True) as draft:
        draft.write_text("half")
        raise InputError
    assert (names(tmp_path), (tmp_path / "a.txt").read_text()) == (["a.txt"], "old")


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(OutputError, match="--overwrite"), new_file(tmp_path / "a", overwrite=False) as draft:
        draft.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


@pytest.mark.parametrize("link", [os.link, os.symlink, None])
def test_an_input_is_never_the_output(tmp_path, link):
    source = tmp_path / "in.tif"
    source.write_text("input")
    out = tmp_path / "out.tif" if link else tmp_path / ".." / tmp_path.name / "in.tif"
    if link:
        link(source, out)
    with pytest.raises(OutputError, match="is an input"):
        check_output(out, overwrite=True, inputs=[source])


def test_overwriting_drops_sidecars_that_describe_the_old_file(tmp_path):
    for name in ("a.tif", "a.tif.aux.xml", "a.tif.ovr", "a.tif.msk", "a.qml"):
        (tmp_path / name).write_text("old")
    with new_file(tmp_path / "a.tif", overwrite=True) as draft:
        draft.write_text("new")
    assert names(tmp_path) == ["a.qml", "a.tif"]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with new_file(tmp_path / "link", overwrite=True) as draft:
        draft.write_text("new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"


def test_a_name_as_long_as_the_system_allows_works(tmp_path):
    with new_file(tmp_path / ("a" * 251 + ".tif"), overwrite=False) as draft:
        draft.write_text("whole")
    assert names(tmp_path) == ["a" * 251 + ".tif"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "not a file"),
        ("file/a.tif", "not a writable folder"),
        ("a.webp", "no .webp rasters"),
        ("caf\udce9.tif", "not valid UTF-8"),
        ("new/", "not a file"),
    ],
)
def test_unusable_paths_are_named(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises((InputError, OutputError), match=message):
        check_raster(f"{tmp_path}/{name}", overwrite=True)


def test_a_remote_address_is_not_taken_for_a_folder():
    with pytest.raises(OutputError, match="this machine"):
        check_output("s3://bucket/a.tif", overwrite=False)


def test_a_second_writer_is_turned_away_and_harms_nothing(tmp_path):
    with new_file(tmp_path / "a", overwrite=True) as draft:
        draft.write_text("first")
        with pytest.raises(OutputError, match="Another run"), new_file(tmp_path / "a", overwrite=True):
            pass
    assert (names(tmp_path), (tmp_path / "a").read_text()) == (["a"], "first")


def test_only_a_folder_of_the_same_kind_is_replaced(tmp_path):
    out = tmp_path / "set"
    out.mkdir()
    (out / "thesis.txt").touch()
    with pytest.raises(OutputError, match="other files"):
        check_output(out, overwrite=True, marker="manifest.json")
    (out / "manifest.json").touch()
    with pytest.raises(OutputError, match="holds an input"):
        check_output(out, overwrite=True, marker="manifest.json", inputs=[out / "thesis.txt"])
    (out / "thesis.txt").unlink()
    with pytest.raises(OutputError, match=r"other files, such as manifest\.json"):
        check_output(out, overwrite=True, marker="manifest.json")
    (out / "manifest.json").write_text('{"format": 1, "build": {"geogen": "0.1.0"}, "chips": []}')
    (out / ".DS_Store").touch()
    with new_folder(out, marker="manifest.json", overwrite=True) as draft:
        (draft / "manifest.json").write_text("new")
    assert (names(tmp_path), names(out)) == (["set"], [".DS_Store", "manifest.json"])


@pytest.mark.parametrize(("fingerprint", "found"), [("same", ["chip"]), ("other", [])])
def test_a_folder_resumes_only_with_the_same_fingerprint(tmp_path, fingerprint, found):
    options = {"marker": "manifest.json", "overwrite": False}
    with (
        pytest.raises(KeyboardInterrupt),
        new_folder(tmp_path / "set", fingerprint="same", **options) as draft,
    ):
        (draft / "chip").touch()
        raise KeyboardInterrupt
    with new_folder(tmp_path / "set", fingerprint=fingerprint, **options) as draft:
        assert names(draft) == found
    assert names(tmp_path) == ["set"]


def vrt(path, source, relative=1):
    name = f'<SourceFilename relativeToVRT="{relative}">{source}</SourceFilename>'
    path.write_text(
        f"<VRTDataset><VRTRasterBand><SimpleSource>{name}</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


def test_whatever_an_input_reads_is_an_input(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("tile.tif", "cube.nc", "other.tif"):
        (tmp_path / name).write_text("input")
    zipfile.ZipFile(tmp_path / "all.zip", "w").close()
    vrt(tmp_path / "deep" / "inner.vrt", "../tile.tif")
    readers = {
        "tile.tif": [
            vrt(tmp_path / "outer.xml", "deep/inner.vrt"),
            vrt(tmp_path / "absolute.vrt", tmp_path / "tile.tif", relative=0),
            tmp_path / "deep",
            f"vrt://{tmp_path}/outer.xml?bands=1",
            [None, (tmp_path / "tile.tif").as_uri()],
        ],
        "cube.nc": [f'NETCDF:"{tmp_path}/cube.nc":B04', vrt(tmp_path / "cube.vrt", 'NETCDF:"cube.nc":B04')],
        "all.zip": [f"/vsizip/{tmp_path}/all.zip/a.tif"],
    }
    for name, inputs in readers.items():
        for each in inputs:
            with pytest.raises(OutputError, match="is an input"):
                check_output(tmp_path / name, overwrite=True, inputs=[each])
            check_output(
                tmp_path / "other.tif", overwrite=True, inputs=[each, vrt(tmp_path / "loop", "loop")]
            )


def test_a_sidecar_that_is_an_input_or_a_strangers_is_kept(tmp_path):
    (tmp_path / "a.tif.ovr").write_text("theirs")
    with pytest.raises(OutputError, match=r"a\.tif\.ovr already exists"):
        check_raster(tmp_path / "a.tif", overwrite=False)
    with pytest.raises(OutputError, match="is an input"):
        check_raster(tmp_path / "a.tif", overwrite=True, inputs=[tmp_path / "a.tif.ovr"])


def test_if_one_output_cannot_be_replaced_none_is(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    old = ["image.tif", "image.tif.ovr", "image_spread.tif", "labels.tif", "labels.tif.aux.xml"]
    for name in old:
        (tmp_path / name).write_text("old")
    drafts = {tmp_path / name: tmp_path / "work" / name for name in ("image.tif", "labels.tif")}
    for draft in drafts.values():
        draft.write_text("new")

    def replace(source, target):  # as Windows does while QGIS shows the image
        if target.name == "image.tif":
            raise PermissionError(errno.EACCES, "in use")
        os.replace(source, target)  # noqa: PTH105
        return target

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError):
        publish_all(drafts, [tmp_path / "image_spread.tif"])
    assert {path.name: path.read_text() for path in tmp_path.glob("*.*")} == dict.fromkeys(old, "old")


def test_a_stamp_follows_the_content_and_not_the_permissions(tmp_path):
    path = tmp_path / "map.pbf"
    path.write_text("one")
    before, times = file_stamp(path), (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    path.chmod(0o640)
    assert file_stamp(path) == before
    path.write_text("two")
    os.utime(path, ns=times)
    assert file_stamp(path) != before
