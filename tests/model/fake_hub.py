"""As much of the Hub's API as a push and a pull need, on loopback."""

import base64
import hashlib
import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_test"


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.branches, self.commits = {}, {}, {"0" * 40: {}}
        self.pushes = Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def files(self, repo, revision="main"):
        return self.commits[self.branches[repo][revision]]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            return self.answer({})
        if not self.signed:
            return self.answer({"error": "Invalid token"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            hub.private.setdefault(repo, bool(request.get("private")) or request.get("visibility") == "private")
            hub.branches.setdefault(repo, {"main": "0" * 40})
            return self.answer({"url": f"{hub.url}/{repo}"})
        repo, action, revision = re.fullmatch(r"/api/models/([^/]+/[^/]+)/([\w-]+)/(.+)", path).groups()
        if action == "branch":
            hub.branches[repo].setdefault(revision, hub.branches[repo]["main"])
            return self.answer({})
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.answer(
                {"files": [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]}
            )
        added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
        commit = hashlib.sha1(body).hexdigest()
        hub.commits[commit] = hub.files(repo, revision) | {
            file["path"]: base64.b64decode(file["content"]) for file in added
        }
        hub.branches[repo][revision] = commit
        hub.pushes[repo] += 1
        self.answer({"commitUrl": f"{hub.url}/{repo}/commit/{commit}", "commitOid": commit})

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        repo, action, revision, name = re.fullmatch(
            r"(?:/api/models)?/([^/]+/[^/]+)/?(\w*)/?([^/]*)/?(.*)", path
        ).groups()
        if repo not in hub.branches or (hub.private[repo] and not self.signed):
            return self.answer({"error": "Not found"}, 404, X_Error_Code="RepoNotFound")
        commit = hub.branches[repo].get(revision or "main", revision)
        if commit not in hub.commits:
            return self.answer({"error": "Not found"}, 404, X_Error_Code="RevisionNotFound")
        files = hub.commits[commit]
        if action == "tree":
            listed = [file for file in files if file.startswith(name)]
            return self.answer(
                [{"type": "file", "path": file, "size": len(files[file]), "oid": _oid(files[file])} for file in listed]
            )
        if action != "resolve":
            siblings = [{"rfilename": file} for file in files]
            return self.answer({"id": repo, "sha": commit, "private": hub.private[repo], "siblings": siblings})
        if name not in files:
            return self.answer({"error": "Not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        self.answer(files[name], ETag=f'"{_oid(files[name])}"', X_Repo_Commit=commit)

    do_HEAD = do_GET

    @property
    def signed(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"


def _oid(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
