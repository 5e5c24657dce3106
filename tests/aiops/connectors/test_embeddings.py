import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace

from aiops.connectors import embeddings


def test_threads_that_need_the_local_model_at_once_load_it_once(monkeypatch):
    loads, both_loading = [], threading.Barrier(2)

    @lru_cache(maxsize=1)
    def load(name):
        loads.append(name)
        with suppress(threading.BrokenBarrierError):
            both_loading.wait(0.2)
        return SimpleNamespace(embed=lambda texts, batch_size: [])

    monkeypatch.setattr(embeddings, "_local_model", load)
    model = embeddings.Embedder(embeddings.Config(), embeddings.Secrets())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(model.embed, [["disk"], ["memory"]]))

    assert loads == [embeddings.DEFAULT_MODEL]
