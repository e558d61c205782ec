"""What a replay's methods for notebooks give."""

from orchestrator.engine.replay import Replay
from orchestrator.reports.blocks import View
from orchestrator.reports.notebook.cells import Plot, tables_html
from orchestrator.reports.views.replay import replay_view

_LISTED_MARKETS = 20


def replay_html(replay: Replay) -> str:
    return tables_html(_view(replay))


def replay_plot(replay: Replay) -> Plot:
    view = _view(replay)
    return Plot.of(view.title, (block for section in view.sections for block in section.blocks))


def _view(replay: Replay) -> View:
    return replay_view(replay, trades=0, markets=_LISTED_MARKETS)
