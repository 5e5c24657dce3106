import os
import tempfile

os.environ.setdefault("AIOPS_SECRET_KEY", "only-for-tests")
# Never the folder of a real installation, whose servers the tests would then find.
os.environ["AIOPS_DATA_DIR"] = f"{tempfile.gettempdir()}/aiops-tests-{os.getuid()}"
if not os.environ.get("DATABASE_URL"):
    from tests.database import start_database

    # pytest-xdist starts its workers later, and they inherit the address.
    os.environ["DATABASE_URL"] = start_database()

from aiops.settings import *  # noqa: F403

# A test may rest inside its transaction for as long as it waits for a server.
DATABASES["default"]["OPTIONS"]["options"] += " -c idle_in_transaction_session_timeout=0"  # noqa: F405
ALLOWED_HOSTS = ["*"]
# Otherwise WhiteNoise lists all static files again for each new test client.
WHITENOISE_AUTOREFRESH = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
