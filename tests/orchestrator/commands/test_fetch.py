"""`fetch` from a Hub on loopback, into empty caches. Hugging Face's libraries read their settings on import."""

import hashlib
import http.server
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from click.testing import CliRunner

from orchestrator.cli import main

COMMIT = "c" * 40
ROWS = "text,label\n" + "".join(f"{'good' if i % 2 else 'bad'} film {i},{'ab'[i % 2]}\n" for i in range(40))
PLAN = """
import sys, orchestrator
from orchestrator.commands.discovery.embedding import Encoder
plan = orchestrator.plan_sweep(orchestrator.load_sweep("study.yaml"))
print(*plan.corpus.splits, *(model.pooling for model in plan.models), Encoder("lab/encoder").name)
"""


def hub(repositories, asked):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := unquote(urlsplit(self.path).path))
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            name = next((name for name in repositories if f"/{name}/" in f"{path}/"), "")
            files, (kind, _, rest) = repositories.get(name, {}), path.partition(name or "?")[2][1:].partition("/")
            listed = [
                {"type": "file", "path": file, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for file, content in files.items()
            ]
            if kind == "resolve":
                content = files.get(rest.partition("/")[2])
            elif kind in ("tree", "paths-info"):
                content = None if "/" in rest else json.dumps(listed).encode()
            else:
                about = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
                content = json.dumps(about).encode() if name else None
            self.send_response(404 if content is None else 200)
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content or b"").hexdigest()}
            headers |= {"X-Error-Code": "EntryNotFound"} if content is None else {}
            for header, value in (headers | {"Content-Length": len(content or b"")}).items():
                self.send_header(header, value)
            self.end_headers()
            self.wfile.write((content or b"") * (self.command != "HEAD"))

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    return Hub


def test_a_fetched_sweep_is_planned_offline_with_no_request(tiny, serve, tmp_path):
    model = {file.name: file.read_bytes() for file in tiny.files()}
    pooled = {
        "modules.json": json.dumps([{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]).encode(),
        "1_Pooling/config.json": json.dumps({"pooling_mode_max_tokens": True}).encode(),
    }
    data = {f"{split}.csv": ROWS.replace("film", split).encode() for split in ("train", "validation", "test")}
    repositories = {"lab/plain": model, "lab/pooled": model | pooled, "lab/encoder": model, "lab/films": data}
    url = serve(hub(repositories | {"lab/books": data, "lab/files": data}, asked := []))
    sweep = {
        "data": {"source": "lab/films", "text": "text"},
        "model": {"name": ["lab/plain", "lab/pooled"], "tune": "head"},
        "methods": {"erm": {}},
    }
    file = f"{url}/lab/files/resolve/main/test.csv"
    sweep["data"]["ood"] = {"books": {"source": "lab/books"}, "file": {"source": file}}
    (tmp_path / "study.yaml").write_text(json.dumps(sweep))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hf"), "ROBUST_SWEEP_CACHE": str(tmp_path / "cache")}

    def run(*command, **variables):
        done = subprocess.run(command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    printed = run(Path(sys.executable).with_name("robust-sweep"), "fetch", "study.yaml", "--embed", "lab/encoder")
    assert "file (40 rows)\nModel: lab/plain\nModel: lab/pooled\nEncoder: lab/encoder\n" in printed
    assert not (tmp_path / "runs").exists()
    asked.clear()
    planned = run(sys.executable, "-c", PLAN, HF_HUB_OFFLINE="1")
    assert (planned, asked) == ("train validation test books file None max lab/encoder\n", [])


@pytest.mark.parametrize("missing", ["model.name=lab/absent", "data.source=lab/absent"])
def test_what_was_not_fetched_is_refused_offline_with_the_remedy(write_splits, monkeypatch, tmp_path, missing):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    write_splits(tmp_path / "data", [line.split(",") for line in ROWS.splitlines()[1:]])
    sweep = {"data": {"source": "data", "text": "text"}, "model": {"name": "lab/absent"}, "methods": {"erm": {}}}
    (file := tmp_path / "study.yaml").write_text(json.dumps(sweep))
    result = CliRunner().invoke(main, ["plan", str(file), "--set", missing, "--out", str(tmp_path / "runs")])
    assert (result.exit_code, "first run `robust-sweep fetch`" in result.stderr) == (2, True), result.stderr
    assert missing.partition("=")[0] in result.stderr
