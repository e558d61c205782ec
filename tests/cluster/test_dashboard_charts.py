"""What the page's charts may give to a browser."""

import numpy as np

from orchestrator.cluster.dashboard.charts import Counts
from orchestrator.cluster.detail_view import Trace


def test_steps_are_not_painted_until_there_are_some():
    chart = Counts()
    (area,) = chart.plot.renderers
    assert not area.visible
    times = np.array(["2024-01-01", "2024-01-02"], "datetime64[ns]")
    chart.show(Trace(title="Open", times=times, values=np.array([1.0, 2.0])))
    assert area.visible and chart.source.data["number"] == [1, 2]
