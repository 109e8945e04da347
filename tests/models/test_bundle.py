import json

import numpy as np
import pytest

from edge.models.bundle import Manifest, Region, load_bundle, save_bundle, shipped
from edge.system.errors import InputError


@pytest.fixture
def bundle(tmp_path):
    manifest = Manifest(kind="sounds", name="toy", labels=("a",), thresholds={"a": 0.5})
    return save_bundle(tmp_path, manifest, {"w.npz": {"x": np.arange(3)}}, "card")


def test_a_bundle_gives_back_what_was_saved(bundle):
    assert load_bundle(bundle.path, "sounds").arrays("w.npz")["x"].tolist() == [0, 1, 2]


def test_a_changed_file_a_wrong_kind_and_a_newer_format_are_refused(bundle):
    (bundle.path / "w.npz").write_bytes(b"oops")
    with pytest.raises(InputError, match="checksum"):
        bundle.arrays("w.npz")
    with pytest.raises(InputError, match="species bundle is needed"):
        load_bundle(bundle.path, "species")
    (bundle.path / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="upgrade"):
        load_bundle(bundle.path, "sounds")


def test_a_region_may_cross_the_date_line():
    fiji = Region(name="Fiji", south=-21, north=-12, west=176, east=-178)
    assert [fiji.contains(-17, longitude) for longitude in (178, -179, 0)] == [True, True, False]


def test_the_shipped_bundles_are_small_and_have_cards():
    folders = [shipped("sounds"), shipped("species")]
    assert sum(file.stat().st_size for folder in folders for file in folder.iterdir()) < 10e6
    assert all("forest-edge train" in (folder / "CARD.md").read_text() for folder in folders)
    assert len(load_bundle(folders[1], "species").manifest.labels) == 48
