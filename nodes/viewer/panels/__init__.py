"""The window's panels. To add one, write a `Panel` and name it in `ROWS`."""

from clearecho.nodes.viewer.panels.base import Panel
from clearecho.nodes.viewer.panels.images import Images
from clearecho.nodes.viewer.panels.ranges import Profile, Waterfall
from clearecho.nodes.viewer.panels.signatures import DopplerPanel, RangePanel
from clearecho.nodes.viewer.panels.top import TopView

ROWS: tuple[tuple[type[Panel], ...], ...] = (
    (Images,),
    (Waterfall, Profile, TopView),
    (DopplerPanel,),
    (RangePanel,),
)
SIDE_TOPICS = sorted({topic for row in ROWS for panel in row for topic in panel.topics})
