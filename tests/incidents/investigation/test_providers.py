"""What providers do besides the protocol, each in the words of its own refusals."""

import json

import pytest

from aiops.connectors import llm
from aiops.core.types import Schema
from incidents.investigation.gateway import Gateway
from incidents.investigation.models import Exchange
from tests.support.models import API_KEY, PROVIDERS, Http, serving

pytestmark = pytest.mark.django_db
BLUE = {"colour": "blue"}
CAPS = {
    "openai": "max_tokens is too large: {asked}. This model supports at most 4096 completion "
    "tokens, whereas you provided {asked}.",
    "anthropic": "max_tokens: {asked} > 4096, which is the maximum allowed number of output tokens",
    "qwen": "Range of max_tokens should be [1, 4096]",
    "no figure": "max_tokens exceeds the limit of this model",
}


class Colour(Schema):
    colour: str


def ask():
    return Gateway(None).ask(Colour, "pick", "Pick a colour.", {"sky": "clear"}).colour


def doctor():
    return llm.try_endpoint(llm.endpoint("main"), full_size=True)


def replying(usage):
    choices = [{"message": {"content": json.dumps(BLUE)}}]
    return Http(200, json.dumps({"choices": choices, "usage": usage}).encode())


@pytest.mark.parametrize("vendor", CAPS)
def test_a_cap_on_output_is_kept_to(model, monkeypatch, vendor):
    def capped(body):
        return body["max_tokens"] > 4096 and CAPS[vendor].format(asked=body["max_tokens"])

    monkeypatch.setitem(PROVIDERS, model.provider, capped)
    model.will(BLUE)

    assert (ask(), ask(), len(model.requests)) == ("blue", "blue", 3)
    assert f"kept to {4000 if vendor == 'no figure' else 4096} tokens" in doctor()


def test_a_small_vllm_window_is_shared_between_question_and_reply(model, monkeypatch):
    def vllm(body):
        read, asked = len(json.dumps(body["messages"])) // 4, body["max_tokens"]
        return read + asked > 8000 and (
            f"'max_tokens' or 'max_completion_tokens' is too large: {asked}. This model's maximum "
            f"context length is 8000 tokens and your request has {read} input tokens."
        )

    monkeypatch.setitem(PROVIDERS, model.provider, vllm)
    model.will(BLUE)

    assert ask() == "blue"
    assert 7000 < model.requests[-1]["max_tokens"] < 8000
    assert "fitted to 8000 tokens" in doctor()


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_doctor_passes_a_model_only_if_it_reads_a_real_request(model, provider):
    model.provider = provider
    model.will(BLUE)
    assert doctor() == "main-model answered"

    model.context_tokens = model.keeps = 4096
    with pytest.raises(llm.ModelError, match="reads only 4096 tokens"):
        doctor()


@pytest.mark.parametrize("operation", ["", "/", "/chat/completions"])
def test_an_azure_address_keeps_its_version(model, monkeypatch, operation):
    def azure(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        if request.path != "/openai/deployments/d/chat/completions?api-version=2024-10-21":
            return Http(404)
        return replying(None) if request.headers["api-key"] == API_KEY else Http(401)

    with serving(azure) as url:
        address = f"{url}/openai/deployments/d{operation}?api-version=2024-10-21"
        monkeypatch.setenv("AIOPS_LLM_BASE_URL", address)
        assert ask() == "blue"


@pytest.mark.parametrize("usage", [{"completion_tokens": 9}, {"completion_tokens": None}, {}])
def test_geminis_thinking_is_counted(model, usage):
    model.will(replying({"prompt_tokens": 100, "total_tokens": 700} | usage))

    assert ask() == "blue"
    assert Exchange.objects.values_list("input_tokens", "output_tokens").get() == (100, 600)
