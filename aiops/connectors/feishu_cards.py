"""A card in Feishu's card JSON 2.0. Only `plain_text` is used, which has no mentions or links."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from aiops.connectors.cards import PROMPTS, Button, Card, Phase, Reply, Verb, clip
from aiops.core.types import JsonObject

_STYLES = {Verb.APPROVE: "primary", Verb.STOP: "danger"}
_COLOURS = {"critical": "red", "warning": "orange"}


def render(card: Card, news: str = "") -> JsonObject:
    elements = [*_sections(card.opening()), _paragraph(card.summary()), *_sections(card.details())]
    elements += map(_control, card.buttons)
    elements += [_link(label, url) for label, url in [(_("Open"), card.url), *card.shown_links()]]
    colour = "green" if card.phase is Phase.CLOSED else _COLOURS.get(card.severity, "blue")
    header = {"title": _plain(card.title), "template": colour}
    if news:
        header["subtitle"] = _plain(clip(news, 300))
    return _card(elements) | {"header": header}


def render_text(text: str) -> JsonObject:
    """Also a card, because a text message would act on <at> tags."""
    return _card([_paragraph(text)])


def render_reply(reply: Reply) -> JsonObject:
    links = [_link(_("Open"), reply.url)] if reply.url else []
    return _card([_paragraph(reply.shown_text()), *_sections(reply.sections()), *links])


def _link(label: str, url: str) -> JsonObject:
    opens = {"type": "open_url", "default_url": url}
    return {"tag": "button", "text": _plain(label), "behaviors": [opens]}


def _card(elements: list[JsonObject]) -> JsonObject:
    return {"schema": "2.0", "config": {"update_multi": True}, "body": {"elements": elements}}


def _sections(sections: list[tuple[str, str]]) -> Iterator[JsonObject]:
    for heading, text in sections:
        yield _paragraph(heading, text_size="notation", text_color="grey")
        yield _paragraph(text)


def _control(button: Button) -> JsonObject:
    control = {
        "tag": "button",
        "text": _plain(str(button.verb.label)),
        "type": _STYLES.get(button.verb, "default"),
        "behaviors": [{"type": "callback", "value": button.model_dump(mode="json")}],
    }
    if button.verb not in PROMPTS:
        return control
    field = {"tag": "input", "name": "reason", "required": True, "max_length": 500}
    return {
        "tag": "form",
        "name": f"{button.verb}_form",
        "elements": [
            field | {"placeholder": _plain(str(PROMPTS[button.verb]))},
            control | {"name": button.verb.value, "form_action_type": "submit"},
        ],
    }


def _paragraph(text: str, **style: str) -> JsonObject:
    return {"tag": "div", "text": _plain(clip(text)) | style}


def _plain(text: str) -> JsonObject:
    return {"tag": "plain_text", "content": text}
