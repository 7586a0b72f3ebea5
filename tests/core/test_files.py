import os

import pytest

from geogen.core.files import check_geotiff, check_output, new_file, new_folder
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
        ("a.png", "GeoTIFF"),
        ("new/", "not a file"),
    ],
)
def test_unusable_paths_are_named(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match=message):
        check_geotiff(f"{tmp_path}/{name}", overwrite=True)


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
    with new_folder(out, marker="manifest.json", overwrite=True) as draft:
        (draft / "manifest.json").write_text("new")
    assert (names(tmp_path), names(out)) == (["set"], ["manifest.json"])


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
