"""How a graph's last message is cut into findings."""

from oncourse.testing import call
from tests.executors.graphs import claims, theirs
from tests.world import GOAL, agent


def test_each_row_of_a_table_is_a_finding_of_its_own(home):
    answer = "Found:\n| Coating | Cycles |\n|---|--:|\n| **tin** | 431 |\n| zinc | 999 |\n"
    graph = theirs(call("lookup", name="tin"), call("lookup", name="zinc"), answer)

    run = agent(home, executor=graph, judge="offline", max_attempts=1).run(GOAL)

    assert claims(run) == ["Coating: tin, Cycles: 431"]
    assert [each.claim for each in run.rejected] == ["Coating: zinc, Cycles: 999"]
