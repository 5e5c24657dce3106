import os
import tempfile

os.environ.setdefault("AIOPS_SECRET_KEY", "only-for-tests")
os.environ.setdefault("AIOPS_DATA_DIR", tempfile.gettempdir() + "/aiops-tests")

from aiops.settings import *  # noqa: F403

ALLOWED_HOSTS = ["*"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
