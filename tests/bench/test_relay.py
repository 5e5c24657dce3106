import json
import threading
from concurrent.futures import ThreadPoolExecutor

from aiops.connectors import llm
from bench.relay import relay
from tests.support.servers import wait_until


def test_the_relay_turns_a_request_into_a_file_and_a_file_into_the_answer(tmp_path):
    body = {"model": "any", "messages": [], "tools": [{"function": {"name": "reply"}}]}
    with relay(tmp_path, port=0, seconds=60) as server, ThreadPoolExecutor() as pool:
        threading.Thread(target=server.handle_request).start()
        config = llm.Config(base_url=f"http://127.0.0.1:{server.server_port}/v1", model="any")
        asked = pool.submit(llm.complete, llm.Endpoint(config, llm.Secrets()), body, 60)

        wait_until((tmp_path / "001.request.json").exists, "the request")
        (tmp_path / "001.answer.txt").write_text('{"a": 1}')

        assert asked.result().choices[0].message.tool_calls[0].function.arguments == '{"a": 1}'
    assert json.loads((tmp_path / "001.request.json").read_text()) == body
