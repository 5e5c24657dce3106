"""Servers that make and find issues as the REST APIs of Jira, GitHub and GitLab do."""

import base64
import re

TOKEN = "the-tracker-token"


class FakeTracker:
    authorization, secrets = f"Bearer {TOKEN}", {"token": TOKEN}

    def __init__(self):
        self.url, self.issues = "", []
        # What it answers instead of making an issue, and after making one.
        self.refusal, self.mishaps = None, []
        # Its search has not caught up.
        self.lags = False

    def connection(self):
        kind = {"name": self.kind, "kind": self.kind, "access": "write"}
        return kind | {"config": {"url": self.url} | self.config, "secrets": self.secrets}

    def answer(self, request):
        if request.headers["Authorization"] != self.authorization:
            return 401, {"message": "Unauthorized"}
        if request.method == "GET":
            return self.read(request, [] if self.lags else self.issues) or (404, {})
        if request.path != self.path:
            return 404, {}
        if self.refusal:
            return self.refusal
        reply = self.create(request.json, len(self.issues) + 1)
        return self.mishaps.pop() if self.mishaps else reply


class JiraCloud(FakeTracker):
    kind, path, search = "jira", "/rest/api/2/issue", "/rest/api/2/search/jql"
    config, secrets = {"project": "OPS", "username": "a@acme.example"}, {"password": TOKEN}
    authorization = "Basic " + base64.b64encode(f"a@acme.example:{TOKEN}".encode()).decode()

    def create(self, body, number):
        fields = body["fields"]
        if len(fields["summary"]) > 255 or "\n" in fields["summary"]:
            return 400, {"errorMessages": [], "errors": {"summary": "It is not valid."}}
        assert (fields["project"], fields["issuetype"]) == ({"key": "OPS"}, {"name": "Task"})
        self.issues.append({"key": f"OPS-{number}", "fields": fields})
        return 201, {"id": str(10000 + number), "key": f"OPS-{number}"}

    def read(self, request, issues):
        if request.path == self.search:
            word = re.fullmatch(r'project = "OPS" AND description ~ "(\w+)"', request.query["jql"])[
                1
            ]
            return 200, {"issues": [it for it in issues if word in it["fields"]["description"]]}
        return request.path == "/rest/api/2/project/OPS" and (200, {"name": "Operations"})


class JiraDataCenter(JiraCloud):
    search, config = "/rest/api/2/search", {"project": "OPS"}
    authorization, secrets = FakeTracker.authorization, FakeTracker.secrets


class GitHub(FakeTracker):
    kind, path, config = "github", "/repos/acme/shop/issues", {"repository": "acme/shop"}

    def create(self, body, number):
        if len(body["title"]) > 256:
            return 422, {"message": "Validation Failed"}
        url = f"{self.url}/acme/shop/issues/{number}"
        self.issues.append(body | {"number": number, "html_url": url})
        return 201, self.issues[-1]

    def read(self, request, issues):
        if request.path == self.path:
            # A busy repository, in which ours is not on the first page.
            newest_first = [{"number": 1000 + n, "body": None} for n in range(120)] + issues[::-1]
            size, page = min(int(request.query["per_page"]), 100), int(request.query["page"])
            return 200, newest_first[(page - 1) * size : page * size]
        return request.path == "/repos/acme/shop" and (200, {"full_name": "acme/shop"})


class GitLab(FakeTracker):
    kind, path, config = "gitlab", "/api/v4/projects/acme%2Fshop/issues", {"project": "acme/shop"}

    def create(self, body, number):
        if len(body["title"]) > 255:
            return 400, {"message": {"title": ["is too long"]}}
        assert not re.search("^/", body["description"], re.MULTILINE), "a quick action"
        url = f"{self.url}/acme/shop/-/issues/{number}"
        self.issues.append(body | {"id": 500 + number, "iid": number, "web_url": url})
        return 201, self.issues[-1]

    def read(self, request, issues):
        if request.path == self.path:
            return 200, [it for it in issues if request.query["search"] in it["description"]]
        is_project = request.path == self.path.removesuffix("/issues")
        return is_project and (200, {"path_with_namespace": "acme/shop"})
