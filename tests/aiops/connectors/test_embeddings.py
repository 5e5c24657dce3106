import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from aiops.connectors import embeddings
from aiops.connectors.errors import ConnectorError


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch):
    monkeypatch.setattr(embeddings, "_loads", {})


def test_threads_that_need_the_local_model_at_once_load_it_once(monkeypatch):
    loads, both_loading = [], threading.Barrier(2)

    def load(name):
        loads.append(name)
        with suppress(threading.BrokenBarrierError):
            both_loading.wait(0.2)
        return SimpleNamespace(embed=lambda texts, batch_size: [])

    monkeypatch.setattr(embeddings, "local_model", load)
    model = embeddings.Embedder(embeddings.Config(), embeddings.Secrets())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(model.embed, [["disk"], ["memory"]]))

    assert loads == [embeddings.DEFAULT_MODEL]


def test_nobody_waits_for_a_late_download_which_serves_once_it_has_ended(monkeypatch):
    arrived = threading.Event()

    def load(name):
        arrived.wait()
        return SimpleNamespace(embed=lambda texts, batch_size: [np.ones(2)])

    monkeypatch.setattr(embeddings, "local_model", load)
    monkeypatch.setattr(embeddings, "LOAD_SECONDS", 0)
    model = embeddings.Embedder(embeddings.Config(), embeddings.Secrets())

    with pytest.raises(ConnectorError, match="still being downloaded"):
        model.embed(["disk"])
    arrived.set()
    embeddings._loads[embeddings.DEFAULT_MODEL][0].result(10)

    assert model.embed(["disk"]) == [[1, 1]]


def test_a_failed_download_is_tried_again(monkeypatch):
    load = Mock(
        side_effect=[ConnectorError("no route"), SimpleNamespace(embed=lambda *_, **__: [])]
    )
    monkeypatch.setattr(embeddings, "local_model", load)
    model = embeddings.Embedder(embeddings.Config(), embeddings.Secrets())

    with pytest.raises(ConnectorError, match="no route"):
        model.embed([])

    assert model.embed([]) == []
