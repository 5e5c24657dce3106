"""What the soak has found."""

import gc
import ssl

from aiops.connectors import embeddings, llm
from bench.soak import EstateWithModel


def tls_contexts():
    return sum(type(thing) is ssl.SSLContext for thing in gc.get_objects())


def test_calls_to_a_model_leave_no_certificates_in_memory():
    with EstateWithModel(services=1) as server:
        server.break_next()
        place = {"base_url": f"{server.url}/v1", "model": "any"}
        model = llm.Endpoint(llm.Config(**place), llm.Secrets())
        embedder = embeddings.Embedder(embeddings.Config(**place), embeddings.Secrets())

        def call_both():
            assert llm.complete(model, {"model": "any", "messages": []}, seconds=120).choices
            assert embedder.embed(["The disk is full."])

        call_both()
        # A worker makes a full collection only once in a long while.
        gc.disable()
        try:
            before = tls_contexts()
            call_both()
            assert tls_contexts() <= before
        finally:
            gc.enable()
