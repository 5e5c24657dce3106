from aiops.demo.installation import suits_a_demo
from aiops.demo.scenarios import SCENARIOS
from aiops.demo.shop.faults import FAULTS


def test_each_fault_has_a_scenario():
    assert FAULTS.keys() == SCENARIOS.keys() - {"flywheel"}


def test_demo_keeps_away_from_the_data_of_a_real_installation(tmp_path):
    assert suits_a_demo(tmp_path)
    (tmp_path / "run").mkdir()
    assert not suits_a_demo(tmp_path)
