"""A recording of each format version, as a release saved it, still opens whole."""

import gzip
import json
from pathlib import Path

import pytest

from harness.recording import Recording

RECORDINGS = Path(__file__).parents[1] / "recordings"
SAVED = sorted(RECORDINGS.glob("v*.json.gz"))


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


def test_cpu_time_that_wrapped_around_opens_as_unknown(tmp_path):
    saved = json.loads(gzip.decompress(SAVED[0].read_bytes()))
    saved["processes"][0]["cpu_ns"] = 1.8446744073667805e19
    saved["overhead"]["target_ns"] = 2**63 - 1
    path = tmp_path / "wrapped.json"
    path.write_text(json.dumps(saved))

    assert json.loads(Recording(path).report("json"))["processes"][0]["cpu_ns"] is None


def test_a_saved_census_opens_whole():
    recording = Recording(RECORDINGS / "census-v1.json.gz")
    (process,) = recording.processes()

    assert process["pages"] and process["census"]["series"]["types"]["name"]
    assert_kept(recording.json, json.loads(recording.report("json")))
    assert recording.stacks("live-bytes").total() == process["census"]["bytes"]
    assert recording.stacks("live-objects")["block", "tag 1, 7 fields"] == 200
