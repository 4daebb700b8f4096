import hashlib
import io
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save


class Hub(ThreadingHTTPServer):
    """A model hub on loopback. `heads` has each repository's newest commit."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.url, self.files, self.heads, self.requests = f"http://127.0.0.1:{self.server_port}", {}, {}, []

    def publish(self, model, revision, name="model.safetensors", content=None):
        """By default, random weights that depend on the revision."""
        if content is None:
            torch.manual_seed(int(revision[:8], 16))
            created = timm.create_model(model).state_dict()
            weights = {key: value + 0.01 * torch.rand(value.shape) for key, value in created.items()}
            torch.save(weights, pickled := io.BytesIO())
            content = save(weights) if name.endswith(".safetensors") else pickled.getvalue()
        repository = model if "/" in model else timm.get_pretrained_cfg(model).hf_hub_id
        self.files[repository, revision, name], self.heads[repository] = content, revision
        return f"{self.url}/{repository}/resolve/{revision}/{name}"


class _Answer(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        revision = self.server.heads.get(repository, "") if revision == "main" else revision
        content = self.server.files.get((repository, revision, name))
        self.send_response(404 if content is None else 200)
        if content is None:
            is_known = any(key[:2] == (repository, revision) for key in self.server.files)
            self.send_header("X-Error-Code", "EntryNotFound" if is_known else "RevisionNotFound")
        content = content or b""
        self.send_header("X-Repo-Commit", revision)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    """Gives this process the downloads and the features of another machine, and returns its home folder."""

    def move_to(machine):
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / machine / ".cache/huggingface/hub"))
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / machine / ".cache/torch"))
        monkeypatch.setenv("FSCAL_CACHE", str(tmp_path / machine / "features"))
        return tmp_path / machine

    return move_to


@pytest.fixture
def hub(monkeypatch, move_to):
    move_to("first")
    with Hub() as server:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
