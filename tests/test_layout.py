"""Where tests live. `require_system_test` keeps those that start servers under tests/system."""

import re

from tests.support.paths import ROOT

TESTS = ROOT / "tests"


def test_each_folder_of_tests_mirrors_a_folder_or_a_module_of_the_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    mirrors = [ROOT / it for it in folders if it.parts[:1] not in [("system",), ("release",)]]

    assert [
        it for it in mirrors if not (any(it.glob("*.*")) or it.with_suffix(".py").exists())
    ] == []


def test_what_several_folders_share_is_in_support():
    strays = []
    for path in TESTS.rglob("*.py"):
        own = ".".join(path.parent.relative_to(ROOT).parts)
        for module in re.findall(r"^\s*(?:from|import) (tests\.[\w.]+)", path.read_text(), re.M):
            folder, _, name = module.rpartition(".")
            shared = module.startswith(("tests.support", "tests.database", "tests.release.files"))
            if name.startswith("test_") or not (shared or folder == own):
                strays.append(f"{path.relative_to(ROOT)} imports {module}")

    assert strays == []
