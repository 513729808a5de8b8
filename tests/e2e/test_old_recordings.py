"""A recording of each format version, as a release saved it, still opens whole."""

import gzip
import json
from pathlib import Path

import pytest

from harness.recording import Recording

SAVED = sorted((Path(__file__).parents[1] / "recordings").glob("v*.json.gz"))


def assert_kept(saved, rewritten):
    """Later releases may add fields."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert_kept(value, rewritten[key])
    elif isinstance(saved, list):
        assert len(rewritten) == len(saved)
        for before, after in zip(saved, rewritten):
            assert_kept(before, after)
    elif isinstance(saved, float):
        assert rewritten == pytest.approx(saved, rel=1e-6, abs=0.01)
    else:
        assert rewritten == saved


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.name)
def test_a_saved_recording_opens_whole(path):
    saved = json.loads(gzip.decompress(path.read_bytes()))
    recording = Recording(path)

    assert_kept(saved, json.loads(recording.report("json")))
    assert recording.stacks().total() == pytest.approx(recording.allocated().bytes, abs=100)
