"""Local stand-ins for Feishu and Slack, which hold a client to their documented rules."""

import base64
import itertools
import json
import queue
import re
import threading
from contextlib import contextmanager, suppress
from html import escape
from urllib.parse import parse_qsl

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from aiops.chat import listener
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
        # Each message that was sent to a thread, whole.
        self.threads = []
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

    def say(self, text, person, **options):
        """Mention the bot in the card's thread. Returns the event, to `deliver` it again."""
        message = self.message(text, person, **{"thread": next(iter(self.cards))} | options)
        self.deliver(message)
        return message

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
        self.may_read_history = True

    def config(self):
        return {"url": f"{self.url}/api"}

    def answer(self, request):
        method, is_json = request.path.removeprefix("/api/"), request.body.startswith(b"{")
        body = request.json if is_json else dict(parse_qsl(request.body.decode()))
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
        if method == "conversations.replies":
            found = [it for it in self.threads if it["thread_ts"] == body["ts"]]
            later = [it for it in found if it["ts"] > body["oldest"]]
            return {"messages": later} if self.may_read_history else {"error": "missing_scope"}
        if method == "chat.update" and body["ts"] not in self.cards:
            return {"error": "message_not_found"}
        ts = body.get("ts") or f"1700000000.{next(self.numbers):06}"
        if method == "chat.postEphemeral":
            self.answers.put(body["text"])
        elif "thread_ts" in body:
            self.replies.append(self.text(body["blocks"]))
            self.threads.append(body | {"ts": ts})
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

    def message(self, text, person, *, thread, private=False, to="UBOT", from_bot=False):
        """The event of a message that begins with a mention of `to`."""
        is_mention = to == "UBOT" and not private
        event = {
            "type": "app_mention" if is_mention else "message",
            "user": person,
            "text": f"<@{to}> {escape(text, quote=False)}",
            "ts": f"1700000000.{next(self.numbers):06}",
            "channel": self.chat,
        }
        event |= {"thread_ts": thread} if thread else {}
        event |= {} if is_mention else {"channel_type": "im" if private else "channel"}
        event |= {"bot_id": "B1"} if from_bot else {}
        return {"type": "event_callback", "event": event, "authorizations": [{"user_id": "UBOT"}]}

    def deliver(self, message):
        self.send_event(message, "events_api")

    def send_event(self, payload, kind="interactive"):
        envelope_id = f"envelope-{next(self.numbers)}"
        envelope = {"type": kind, "envelope_id": envelope_id, "payload": payload}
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
        self.received = set()

    def config(self):
        return {"url": self.url, "app_id": "cli_1"}

    def answer(self, request):
        self.calls.append(request)
        if (request.method, request.path) == ("GET", "/open-apis/bot/v3/info"):
            return 200, {"code": 0, "msg": "ok", "bot": {"open_id": "ou_bot", "app_name": "AIOps"}}
        body = request.json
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
        if message_id in self.received:
            if body["uuid"] not in self.by_uuid:
                self.by_uuid[body["uuid"]] = f"om_{next(self.numbers)}"
                self.replies.append(self.text(card))
                self.threads.append(card)
            return {"code": 0, "data": {"message_id": self.by_uuid[body["uuid"]]}}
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

    def message(self, text, person, *, thread, private=False, to="ou_bot", from_bot=False):
        """The event of a message that begins with a mention of `to`. Several lines are a post."""
        self.received.add(message_id := f"om_{next(self.numbers)}")
        lines = [[{"tag": "text", "text": line}] for line in text.split("\n")]
        post = {"title": "", "content": [[{"tag": "at", "user_id": "@_user_1"}], *lines]}
        message = {
            "message_id": message_id,
            "chat_id": self.chat,
            "chat_type": "p2p" if private else "group",
            "message_type": "post" if lines[1:] else "text",
            "content": json.dumps(post if lines[1:] else {"text": f"@_user_1 {text}"}),
            "mentions": [{"key": "@_user_1", "id": {"open_id": to}, "name": "Somebody"}],
        } | ({"root_id": thread, "parent_id": thread} if thread else {})
        sender = {"sender_id": {"open_id": person}, "sender_type": "bot" if from_bot else "user"}
        return {"sender": sender, "message": message}

    def deliver(self, message):
        self.send_event(message, "im.message.receive_v1")

    def send_event(self, event, kind="card.action.trigger"):
        """In two frames, the second one first."""
        header = {"event_id": str(next(self.numbers)), "event_type": kind}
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
def listening(chat, transactional_db, monkeypatch):
    """It starts before any connection exists."""
    monkeypatch.setattr(listener, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(listener, "FIRST_RETRY_SECONDS", 0.05)
    stop = threading.Event()
    thread = threading.Thread(target=listener.run_listener, args=(stop,))
    thread.start()
    yield
    stop.set()
    thread.join()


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
