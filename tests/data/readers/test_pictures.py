import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.cli.main import main
from gibbscert.data.readers import pictures
from gibbscert.jobs.file_digests import file_digests
from gibbscert.nn.delivery.new_rows import encode
from tests.support import own_rows, picture_folder


@pytest.mark.parametrize(
    ("mode", "ending"),
    [("L", "png"), ("P", "gif"), ("RGBA", "PNG"), ("CMYK", "jpg"), ("I;16", "tif"), ("LA", "png")],
)
def test_every_mode_and_size_gives_the_same_row(tmp_path, mode, ending):
    grey = Image.new("L", (50, 23), 100)
    deep = Image.fromarray(np.full((23, 50), 100 * 257, np.uint16))
    (deep if mode == "I;16" else grey.convert(mode)).save(tmp_path / f"a.{ending}")
    [row] = pictures.read_unlabelled(tmp_path, 8).x
    assert row.shape == (8, 8, 3)
    assert np.abs(row - 100.0).max() <= 1


def test_a_photograph_is_turned_upright_and_what_is_transparent_is_white(tmp_path):
    upright = Image.fromarray(np.tri(8, dtype=np.uint8) * 255)
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90).save(tmp_path / "a.png", exif=exif)
    Image.new("RGBA", (3, 3), (0, 0, 0, 0)).save(tmp_path / "b.png")
    turned, clear = pictures.read_unlabelled(tmp_path, 8).x
    assert np.array_equal(turned[..., 0], upright)
    assert (clear == 255).all()


def test_subfolders_are_classes_and_other_files_are_named(tmp_path):
    picture_folder(tmp_path, 12)
    for name in (".DS_Store", "dark/Thumbs.db", "dark/._0.png", "dark/new.heic"):
        (tmp_path / name).write_bytes(b"?")
    rows = own_rows(tmp_path)
    assert (rows.classes, rows.x.shape) == (["dark", "light"], (12, 32, 32, 3))
    assert np.array_equal(rows.x.mean((1, 2, 3)) > 128, rows.y)
    assert rows.notes == ["1 files were not read as pictures: 'dark/new.heic'."]


@pytest.mark.parametrize(
    ("name", "whole", "message"),
    [
        ("dark/cut.png", False, r"Cannot read the picture .*cut\.png"),
        ("grey/a.avif", True, "its class would be lost"),
        ("loose.png", True, "no subfolder"),
        ("dark/train/a.png", True, "more than one folder deep"),
    ],
)
def test_a_file_at_fault_is_named(tmp_path, name, whole, message):
    picture_folder(tmp_path, 12)
    content = (tmp_path / "dark" / "0.png").read_bytes()
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content if whole else content[: len(content) // 2])
    with pytest.raises(GibbscertError, match=message):
        own_rows(tmp_path)


def test_results_may_not_go_among_the_pictures(tmp_path, capsys):
    assert main(["certify", str(picture_folder(tmp_path, 12)), "--out", str(tmp_path / "r")]) == 2
    assert "inside the data" in capsys.readouterr().err


def test_a_large_folder_has_a_short_digest_that_sees_a_change_of_class(tmp_path):
    picture_folder(tmp_path, 60)
    before = file_digests("data.train", str(tmp_path))
    (tmp_path / "dark" / "0.png").rename(tmp_path / "light" / "0.png")
    assert len(before) == 2
    assert file_digests("data.train", str(tmp_path)) != before


def test_ten_bits_in_sixteen_keep_their_contrast_also_in_new_pictures(tmp_path):
    for k in range(10):
        (tmp_path / "ab"[k % 2]).mkdir(exist_ok=True)
        pixels = np.full((8, 8), 100 * k + 123, np.uint16)
        Image.fromarray(pixels).save(tmp_path / "ab"[k % 2] / f"{k}.png")
    rows = own_rows(tmp_path)
    assert sorted(rows.x[:, 0, 0, 0]) == [(100 * k + 123) * 255 // 1023 for k in range(10)]
    meta = {"preprocessing": rows.preprocessing, "raw_shape": rows.x.shape[1:]}
    assert (encode(tmp_path / "a/0.png", {**meta, "columns": None}).x == 30).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", ["tif", "png"])
def test_every_orientation_is_undone_as_pillow_does_for_a_png(tmp_path, orientation, ending):
    stored, exif = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6) * 10), Image.Exif()
    exif[0x0112] = orientation
    for name in {"a.png", f"a.{ending}"}:
        stored.save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / "a.png") as opened:
        upright = ImageOps.exif_transpose(opened)
    assert np.array_equal(*pictures.as_rows([tmp_path / f"a.{ending}", upright], 8))


def test_a_tag_of_the_wrong_type_stops_nothing(tmp_path):
    tags = [(274, 3, 1, struct.pack("<HH", 6, 0)), (282, 2, 3, b"72")]
    listed = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + listed + bytes(4)
    Image.new("RGB", (30, 20), "white").save(tmp_path / "a.jpg", exif=exif)
    assert (pictures.as_rows([tmp_path / "a.jpg"], 8) == 255).all()


def test_a_parquet_file_beside_the_pictures_is_passed_over(tmp_path):
    (picture_folder(tmp_path, 12) / "metadata.parquet").write_bytes(b"PAR1")
    assert own_rows(tmp_path).classes == ["dark", "light"]


def test_further_pages_are_noted(tmp_path):
    first, second = (Image.new("L", (4, 4), grey) for grey in (10, 200))
    first.save(tmp_path / "one.tif")
    assert pictures.read_unlabelled(tmp_path, 4).notes == []
    first.save(tmp_path / "two.tif", save_all=True, append_images=[second])
    read = pictures.read_unlabelled(tmp_path, 4)
    assert (read.x == 10).all()
    assert read.notes == ["Only the first page or frame was read of 1 files: 'two.tif'."]


def test_a_pngs_metadata_stops_nothing_within_the_limit(tmp_path, monkeypatch):
    notes, usual = PngImagePlugin.PngInfo(), PngImagePlugin.MAX_TEXT_CHUNK
    notes.add_text("history", "edit;" * 240_000, zip=True)
    kinds = [{"pnginfo": notes}, {"icc_profile": bytes(2_000_000)}, {"exif": b"no such data"}]
    for k, metadata in enumerate(kinds):
        Image.new("L", (4, 4), 77).save(tmp_path / f"{k}.png", **metadata)
    assert (pictures.read_unlabelled(tmp_path, 4).x == 77).all()
    assert usual == PngImagePlugin.MAX_TEXT_CHUNK
    monkeypatch.setattr(limits, "MOST_METADATA_BYTES", 1000)
    with pytest.raises(GibbscertError, match=r"0\.png"):
        pictures.read_unlabelled(tmp_path, 4)


@pytest.mark.slow
def test_names_that_are_not_utf_8_are_spelt_out(tmp_path, capsys):
    folder, out = picture_folder(tmp_path / os.fsdecode(b"Gr\xe4ser"), 20), tmp_path / "out"
    (folder / "dark").rename(folder / os.fsdecode(b"gr\xfcn"))
    quick = "--methods holdout --cores 1 --set model.hidden=[] holdout.steps=30 holdout.penalty=1"
    assert main(["certify", str(folder), "--out", str(out), *quick.split()]) == 0
    assert main(["verify", str(out)]) == main(["predict", str(out), str(folder)]) == 0
    assert "gr\\xfcn/0.png,gr\\xfcn\n" in capsys.readouterr().out
