"""Local stand-ins for Feishu and Slack, which hold a client to their documented rules."""

import base64
import itertools
import json
import queue
import re
import threading
from contextlib import contextmanager, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from aiops.connectors.models import Connection
from aiops.core.roles import Role
from incidents.notify.models import ChatIdentity
from tests.support.paged_incidents import team
from tests.support.paging import make_channel, make_route
from tests.support.people import make_user
from tests.support.servers import wait_until
from tests.support.webserver import web_server


def parts(tree):
    """Every object in a JSON document."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from parts(child)


class FakeChat:
    def __init__(self):
        self.url = self.socket_url = ""
        # id -> the card as it is now
        self.cards = {}
        self.replies = []
        self.calls = []
        self.throttled = False
        self.sockets = []
        self.answers = queue.Queue()
        self.numbers = itertools.count(1)

    @contextmanager
    def running(self):
        with web_server(self.answer) as api, serve(self.attend, "127.0.0.1", 0) as server:
            self.url = api.url
            self.socket_url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield self

    def attend(self, socket):
        self.greet(socket)
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            for message in socket:
                self.receive(socket, message)
        self.sockets.remove(socket)

    def socket(self):
        return wait_until(lambda: self.sockets[-1:], "the listener to connect")[0]

    def connect(self, **secrets):
        connection = Connection(name=self.kind, kind=self.kind, config=self.config())
        connection.set_secrets(self.secrets | secrets)
        connection.full_clean()
        connection.save()
        return connection

    @property
    def card(self):
        (card,) = self.cards.values()
        return card

    def text(self, card=None):
        found = [part for part in parts(card or self.card) if "plain_text" in map(part.get, _TAGS)]
        return "\n".join(part.get("content") or part["text"] for part in found)

    def tap(self, label, person, reason=None, card=None):
        """Press a button of the card, or of an earlier state of it; returns the private answer."""
        (message_id,) = self.cards
        return self.press(message_id, self.buttons(card)[label], person, reason)


_TAGS = ("tag", "type")


class FakeSlack(FakeChat):
    kind, chat = "slack", "C0123"
    secrets = {"bot_token": "xoxb-bot-secret", "app_token": "xapp-app-secret"}

    def __init__(self):
        super().__init__()
        self.acknowledged = []

    def config(self):
        return {"url": f"{self.url}/api"}

    def answer(self, request):
        method, body = request.path.removeprefix("/api/"), request.json if request.body else {}
        self.calls.append(request)
        token = self.secrets["app_token" if method == "apps.connections.open" else "bot_token"]
        if request.headers["Authorization"] != f"Bearer {token}":
            return 200, {"ok": False, "error": "invalid_auth"}
        if self.throttled:
            return 429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "30"}
        result = self._problem(body.get("blocks", [])) or self._call(method, body)
        return 200, {"ok": "error" not in result} | result

    def _problem(self, blocks):
        for block in blocks:
            most = {"header": 150, "section": 3000}.get(block["type"])
            if len(blocks) > 50 or (most and not 0 < len(block["text"]["text"]) <= most):
                return {"error": "invalid_blocks"}
        # Not documented, but reported at about this size.
        if len(json.dumps(blocks, ensure_ascii=False)) > 13_200:
            return {"error": "msg_blocks_too_long"}
        return None

    def _call(self, method, body):
        if method in ("apps.connections.open", "auth.test"):
            return {"url": f"{self.socket_url}/link?ticket=1", "team": "Shop"}
        if body["channel"] != self.chat:
            return {"error": "channel_not_found"}
        if method == "chat.update" and body["ts"] not in self.cards:
            return {"error": "message_not_found"}
        ts = body.get("ts") or f"1700000000.{next(self.numbers):06}"
        if method == "chat.postEphemeral":
            self.answers.put(body["text"])
        elif "thread_ts" in body:
            self.replies.append(self.text(body["blocks"]))
        else:
            self.cards[ts] = body["blocks"]
        return {"channel": self.chat, "ts": ts}

    def greet(self, socket):
        socket.send(json.dumps({"type": "hello"}))

    def receive(self, socket, message):
        self.acknowledged.append(json.loads(message)["envelope_id"])

    def hang_up(self):
        self.socket().send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def buttons(self, card=None):
        found = [part for part in parts(card or self.card) if part.get("type") == "button"]
        return {button["text"]["text"]: button for button in found if "value" in button}

    def send_event(self, payload):
        envelope_id = f"envelope-{next(self.numbers)}"
        envelope = {"type": "interactive", "envelope_id": envelope_id, "payload": payload}
        self.socket().send(json.dumps(envelope))
        wait_until(lambda: envelope_id in self.acknowledged, "the envelope's acknowledgement")

    def press(self, ts, button, person, reason):
        inputs = [block for block in self.card if block["type"] == "input"]
        typed = {"type": "plain_text_input", "value": reason}
        click = {
            "type": "block_actions",
            "user": {"id": person, "username": "someone"},
            "container": {"type": "message", "message_ts": ts, "channel_id": self.chat},
            "actions": [button],
            "state": {
                "values": {b["block_id"]: {b["element"]["action_id"]: typed} for b in inputs}
            },
        }
        self.send_event(click)
        return self.answers.get(timeout=60)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def encode(*fields):
    """Protobuf by hand, so that the fake shares no mistake with the client."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def decode(data):
    stream = iter(data)

    def varint(first):
        return first if first < 128 else first & 127 | varint(next(stream)) << 7

    for key in stream:
        value = varint(next(stream))
        yield key >> 3, bytes(itertools.islice(stream, value)) if key & 7 else value


class FakeFeishu(FakeChat):
    kind, chat = "feishu", "oc_0123"
    secrets = {"app_secret": "feishu-app-secret"}
    MESSAGES = "/open-apis/im/v1/messages"

    def __init__(self):
        super().__init__()
        self.token = "t-first"
        self.pings = 0
        self.by_uuid = {}

    def config(self):
        return {"url": self.url, "app_id": "cli_1"}

    def answer(self, request):
        body = request.json
        self.calls.append(request)
        if not request.path.startswith(self.MESSAGES):
            return 200, self._log_in(request.path, body)
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 400, {"code": 99991663, "msg": "Invalid access token"}
        if self.throttled:
            return 400, {"code": 99991400, "msg": "too often"}, {"x-ogw-ratelimit-reset": "30"}
        if len(request.body) > 30_000:
            return 400, {"code": 230025, "msg": "The message is too long."}
        if re.search(r"\w@\w+\.\w", body["content"]):
            return 400, {"code": 230028, "msg": "The messages do NOT pass the audit: EMAIL_ADDRESS"}
        return 200, self._message(request, body, json.loads(body["content"]))

    def _log_in(self, path, body):
        login = "cli_1", self.secrets["app_secret"]
        if path == "/callback/ws/endpoint" and (body["AppID"], body["AppSecret"]) == login:
            url = f"{self.socket_url}/ws/v2?device_id=1&service_id=33"
            return {"code": 0, "data": {"URL": url, "ClientConfig": {"PingInterval": 90}}}
        if (body.get("app_id"), body.get("app_secret")) == login:
            return {"code": 0, "tenant_access_token": self.token, "expire": 7200}
        return {"code": 10014, "msg": "app secret invalid"}

    def _message(self, request, body, card):
        if (request.path, request.query) == (self.MESSAGES, {"receive_id_type": "chat_id"}):
            if (body["receive_id"], body["msg_type"]) != (self.chat, "interactive"):
                return {"code": 230002, "msg": "The bot is not in the group."}
            message_id = self.by_uuid.setdefault(body["uuid"], f"om_{next(self.numbers)}")
            self.cards[message_id] = card
            return {"code": 0, "data": {"message_id": message_id}}
        message_id = request.path.split("/")[5]
        if message_id not in self.cards:
            return {"code": 230011, "msg": "The message is recalled."}
        if request.method == "PATCH":
            self.cards[message_id] = card
        else:
            self.replies.append(self.text(card))
        return {"code": 0, "data": {}}

    def greet(self, socket):
        pass

    def receive(self, socket, message):
        frame = dict(decode(message))
        if {1, 2, 3, 4} - frame.keys() or frame[3] != 33:
            socket.close(1002, "a required field is missing or wrong")
        elif frame[4] == 0:
            self.pings += 1
            socket.send(self._frame(0, b'{"PingInterval": 90}', type="pong"))
        else:
            self.answers.put(frame)

    def hang_up(self):
        self.socket().close()

    def buttons(self, card=None):
        found = [part for part in parts(card or self.card) if part.get("tag") == "button"]
        return {b["text"]["content"]: b for b in found if b["behaviors"][0]["type"] == "callback"}

    def _frame(self, method, payload, **headers):
        pairs = [(5, encode((1, k.encode()), (2, str(v).encode()))) for k, v in headers.items()]
        return encode((1, 7), (2, 2**40), (3, 33), (4, method), *pairs, (8, payload), (9, b"log"))

    def send_event(self, event):
        """In two frames, the second one first."""
        header = {"event_id": str(next(self.numbers)), "event_type": "card.action.trigger"}
        payload = json.dumps({"schema": "2.0", "header": header, "event": event}).encode()
        for seq, half in ((1, payload[40:]), (0, payload[:40])):
            headers = {"type": "event", "message_id": header["event_id"], "sum": 2, "seq": seq}
            self.socket().send(self._frame(1, half, **headers))
        frame = self.answers.get(timeout=60)
        answer = json.loads(frame[8])
        assert (frame[1], frame[2], frame[9], answer["code"]) == (7, 2**40, b"log", 200)
        return answer

    def press(self, message_id, button, person, reason):
        action = {"tag": "button", "value": button["behaviors"][0]["value"]}
        if button.get("form_action_type") == "submit":
            fields = [part["name"] for part in parts(self.card) if part.get("tag") == "input"]
            action["form_value"] = dict.fromkeys(fields, reason)
        context = {"open_message_id": message_id, "open_chat_id": self.chat}
        event = {"operator": {"open_id": person}, "action": action, "context": context}
        return json.loads(base64.b64decode(self.send_event(event)["data"]))["toast"]["content"]


@pytest.fixture(params=[FakeFeishu, FakeSlack], ids=["feishu", "slack"])
def chat(request):
    with request.param().running() as fake:
        yield fake


@pytest.fixture
def room(db, chat):
    """The team's pages go to the chat, where Ann may approve."""
    connection = chat.connect()
    make_route(team(), make_channel("room", "chat", connection, chat.chat))
    for name, role in [("ann", Role.APPROVER), ("bo", Role.APPROVER), ("ray", Role.RESPONDER)]:
        ChatIdentity.objects.create(
            connection=connection, chat_user=name, user=make_user(name, role)
        )
    return connection
