import json

import pytest

from tests.support.investigation import CONFIRMATION, OPENING
from tests.support.models import API_KEY
from tests.support.paging import SIGNING_SECRET
from tests.support.sites import READ_SECRET, WRITE_SECRET, store_secrets


@pytest.mark.xdist_group("investigation")
def test_no_stored_secret_or_key_is_in_what_a_model_is_sent(slow_shop, model, phones, settings):
    token = store_secrets(phones)
    model.will(OPENING, CONFIRMATION)

    slow_shop.investigate()

    sent = json.dumps(model.requests)
    assert "payments" in sent
    stored = [*READ_SECRET.values(), *WRITE_SECRET.values(), SIGNING_SECRET]
    assert [text for text in (*stored, token, API_KEY, settings.SECRET_KEY) if text in sent] == []
