from concurrent.futures import ThreadPoolExecutor

import pytest

from aiops.connectors import llm
from bench import relay


def test_whoever_answers_sees_each_request_and_is_told_when_to_stop(tmp_path):
    messages = [{"role": "system", "content": "Find the cause. " * 70}]
    body = {"model": "any", "messages": messages, "tools": [{"function": {"name": "reply"}}]}
    with relay.relaying(tmp_path, seconds=60) as url, ThreadPoolExecutor() as pool:
        to = llm.Endpoint(llm.Config(base_url=url, model="any"), llm.Secrets())

        def round_():
            asked = pool.submit(llm.complete, to, body, 60)
            shown = relay.next_request(tmp_path, 60)
            with pytest.raises(ValueError, match="Expecting"):
                relay.give_answer(tmp_path, "{")
            relay.give_answer(tmp_path, '{"a": 1}')
            return shown, asked.result()

        (first, reply), (second, _) = round_(), round_()
        relay.end_incident(tmp_path)
        assert relay.next_request(tmp_path, 60) == relay.FAULT_OVER
        third, _ = round_()

    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"a":1}'
    assert 300 < reply.prompt_tokens < 360
    for opening in first, third:
        assert opening.startswith("A NEW INCIDENT BEGINS")
        assert "Find the cause." in opening
    assert "As in request 001" in second
    assert relay.next_request(tmp_path, 60) == relay.TRIAL_OVER
