"""The store on moto's S3, behind a policy for one prefix. Moto's own IAM knows no conditions, so this applies it."""

import io
import json
import pickle
import threading
from pathlib import Path
from xml.etree import ElementTree

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from ray.train import RunConfig
from werkzeug import Request, Response
from werkzeug.serving import make_server

from orchestrator import InputError
from orchestrator.store.damage import Damaged
from orchestrator.store.root import Root, StoreError
from orchestrator.store.stages import StageId, Store

BUCKET, PREFIX, STAGE = "shared", "team/me/", StageId("train", {"seed": 0})


class Server:
    """Allows objects under PREFIX, and listings whose `s3:prefix` is like PREFIX*."""

    def __init__(self):
        self.moto = DomainDispatcherApplication(create_backend_app)
        self.hides_missing = self.read_only = False
        self.before_get = {}  # by key, a function to call once
        self.servers = [make_server("127.0.0.1", 0, app, threaded=True) for app in (self, self.moto)]
        for each in self.servers:
            threading.Thread(target=each.serve_forever, args=(0.01,), daemon=True).start()
        self.owner = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{self.servers[1].port}")
        self.owner.create_bucket(Bucket=BUCKET)

    def url(self, path):
        return f"s3://{BUCKET}/{path}?scheme=http&endpoint_override=127.0.0.1:{self.servers[0].port}&region=us-east-1"

    def __call__(self, environ, start_response):
        request = Request(environ)
        key = request.path.removeprefix(f"/{BUCKET}").removeprefix("/")
        if "delete" in request.args:
            asked = [each.text for each in ElementTree.fromstring(request.get_data()).iterfind(".//{*}Key")]
            environ["wsgi.input"] = io.BytesIO(request.get_data())
        else:
            asked = [key or request.args.get("prefix", "")]
        if request.method == "GET":
            self.before_get.pop(key, lambda: None)()
        allowed = all(each.startswith(PREFIX) for each in asked)
        allowed &= request.method in ("GET", "HEAD") or not self.read_only
        answer = Response.from_app(self.moto, environ, buffered=True) if allowed else None
        if answer is None or (self.hides_missing and answer.status_code == 404):
            answer = Response("<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", 403)
        return answer(environ, start_response)


@pytest.fixture(scope="module")
def running():
    yield (server := Server())
    for each in server.servers:
        each.shutdown()


@pytest.fixture
def server(running):
    yield running
    running.hides_missing = running.read_only = False


@pytest.mark.parametrize("hides_missing", [False, True])
def test_a_policy_for_one_prefix_is_enough_for_the_store_and_for_ray_train(server, hides_missing):
    server.hides_missing, prefix = hides_missing, f"{PREFIX}{hides_missing}"
    root = Root.at(server.url(prefix))
    store = Store(root)
    assert not store.has(STAGE)
    store.write(STAGE, "weights", weights := bytes(range(256)) * 45_000)  # over 10 MiB, so in several parts
    store.finish(STAGE, {})
    assert (Store(root).read(STAGE, "weights") == weights, store.keys("train")) == (True, [STAGE.key])

    sent = pickle.loads(pickle.dumps(root.filesystem))
    ray_train = RunConfig(name="run", storage_path=root.path("study/.scratch"), storage_filesystem=sent)
    assert ray_train.storage_context.experiment_fs_path == f"{BUCKET}/{prefix}/study/.scratch/run"
    assert len(root.sizes("study/.scratch/run")) == 1  # with which it checks the storage

    for path in ("study/.scratch", f"{store.folder(STAGE)}/weights", store.folder(STAGE), "nothing"):
        root.remove(path)
    assert root.sizes("", recursive=True) == {}
    assert hides_missing or store.keys("train") == []
    assert Root.at(server.url(PREFIX)).folders() != []


def test_what_the_policy_refuses_is_blamed_on_the_policy(server):
    with pytest.raises(InputError, match=r"s3://shared/team/you cannot be reached.*must allow s3:ListBucket"):
        Root.at(server.url("team/you"))
    server.read_only = True
    with pytest.raises(StoreError, match=r"cannot write.*s3:PutObject"):
        Root.at(server.url(PREFIX)).write("file", b"")


@pytest.mark.parametrize("new", [b"the first, and more", b"less"])
def test_a_file_that_is_replaced_between_open_and_read_is_never_taken_in_part(server, new):
    def store_anew():
        other = Store(store.root)
        other.write(STAGE, "weights", new)
        other.finish(STAGE, {})

    store = Store(Root.at(server.url(f"{PREFIX}{len(new)}")))
    store.write(STAGE, "weights", b"before...")
    store.finish(STAGE, {})
    key = f"{PREFIX}{len(new)}/{store.folder(STAGE)}/weights"
    server.before_get[key] = store_anew
    assert (store.read(STAGE, "weights"), server.before_get) == (new, {})

    server.before_get[key] = lambda: server.owner.put_object(Bucket=BUCKET, Key=key, Body=b"not in the manifest")
    with pytest.raises(Damaged):
        store.read(STAGE, "weights")


def test_the_lifecycle_rule_is_one_that_s3_takes_and_it_touches_only_unfinished_uploads(server):
    rules = json.loads((Path(__file__).parents[3] / "deploy/aws_lifecycle.json").read_text())
    server.owner.put_bucket_lifecycle_configuration(Bucket=BUCKET, LifecycleConfiguration=rules)
    (rule,) = server.owner.get_bucket_lifecycle_configuration(Bucket=BUCKET)["Rules"]
    assert (rule["Status"], rule.keys() - {"ID", "Filter", "Status"}) == ("Enabled", {"AbortIncompleteMultipartUpload"})
