from hypothesis import given
from hypothesis import strategies as st

from aiops.integrations.redis.client import parse_info


@given(st.text(), st.integers(0, 10**18))
def test_an_odd_line_of_info_does_not_spoil_the_others(odd, number):
    info = parse_info(
        f"# Memory\r\n{odd}\r\nused_memory:{number}\r\ndb0:keys={number},expires=0\r\n"
    )
    assert (info["used_memory"], info["db0"]["keys"]) == (number, number)
