import pytest

from aiops.core import language
from aiops.core.models import LocaleSettings


@pytest.fixture
def chinese_site(db):
    LocaleSettings(pk=1, language="zh-hans", time_zone="Asia/Shanghai").save()
    language.refresh(force=True)
    yield
    language.adopt("en", "UTC")
