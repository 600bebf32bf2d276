"""``qsvd drift``, and the diagnostics of ``qsvd predict`` and ``qsvd info``."""

import csv
import datetime
import hashlib
import io
import json
import sys
from pathlib import Path

import pytest

from surfaces import make_surfaces, write_class_directories

OLD_MODEL = Path(__file__).parents[1] / "learn/serialization/models/version6/default.qsvd"


@pytest.fixture
def digest(run_qsvd):
    """Train ``model``, write the batches ``same`` and ``dim``, and return the model's hash."""
    images, labels = make_surfaces(8, seed=1, shape=(48, 48))
    write_class_directories(Path("same"), images, labels)
    write_class_directories(Path("dim"), [image // 4 for image in images], labels)
    run_qsvd("train", "data", "-o", "model")
    return hashlib.sha256(Path("model").read_bytes()).hexdigest()


def test_drift_names_the_cause_and_sets_the_status(run_qsvd, digest):
    assert "No drift" in run_qsvd("drift", "model", "same", "--report", "r.html")[0]
    output, _ = run_qsvd("drift", "model", "dim", "--json", "--report", "r.html", status=3)
    result, page = json.loads(output), Path("r.html").read_text()
    assert (result["cause"], result["model_sha256"]) == ("brightness", digest)
    assert result["size"] == pytest.approx(0.25, abs=0.04)
    assert result["description"] in page
    assert page.count("<img") == 2
    Path("same/fine/broken.png").write_text("no image")
    assert "broken.png" in run_qsvd("drift", "model", "same", status=1)[1]


def test_predict_reports_drift_and_appends_diagnostics(run_qsvd, digest):
    plain, errors = run_qsvd("predict", "model", "same")
    assert "rift" not in errors
    assert "novelty" not in plain
    for _ in range(2):
        _, errors = run_qsvd("predict", "model", "dim", "--diagnostics", "-o", "out.csv")
    assert errors.count("brightness x 0.") == 1
    rows = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    assert {(row["novelty_cause"], row["model_sha256"]) for row in rows} == {("brightness", digest)}
    assert min(float(row["novelty_score"]) for row in rows) > 1


def test_stream_reports_the_start_and_the_end_of_drift(run_qsvd, digest, monkeypatch):
    names = "same", "same", "dim", "dim", "same", "same"
    lines = "".join(f"{path}\n" for name in names for path in sorted(Path(name).rglob("*.png")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    start, end = run_qsvd("predict", "model", "-")[1].splitlines()
    assert "brightness" in start
    assert "no drift" in end


def test_info_gives_the_audit_trail(run_qsvd, digest):
    info = json.loads(run_qsvd("info", "model", "--json")[0])
    assert (info["sha256"], info["data_set"]) == (digest, "data")
    assert info["frame_size"] == {"width": 48, "height": 48}
    assert (datetime.date.today() - datetime.date.fromisoformat(info["training_date"])).days <= 1
    assert "qsvd" in json.loads(run_qsvd("info", "--json")[0])


def test_earlier_model_says_what_it_lacks(run_qsvd, digest):
    assert "Train it again" in run_qsvd("drift", OLD_MODEL, "dim", status=2)[1]
    assert run_qsvd("predict", OLD_MODEL, "dim", "--diagnostics")[1].count("Train it again") == 1
    assert json.loads(run_qsvd("info", OLD_MODEL, "--json")[0])["training_date"] is None
