from tests.support.log_story import assert_tells_the_story
from tests.support.probing import observe


def test_log_files_show_what_is_new_since_the_alert(machine, story, tmp_path):
    text = "".join(f"{at.isoformat()} {line}\r\n" for at, line in story)
    (tmp_path / "cart.log").write_text(text, encoding="utf-8-sig")
    (tmp_path / "private").write_text(f"{story[-1][0].isoformat()} not a log")
    (tmp_path / "link.log").symlink_to(tmp_path / "private")
    machine.target("host", log_files=[f"{tmp_path}/*.log"])

    assert_tells_the_story(observe("file_logs"))
    assert observe("file_logs", contains="POOL").values["lines"] == 2
    assert observe("file_logs", contains="absent").values["lines"] == 0
