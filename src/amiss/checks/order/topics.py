"""For each kind, the clues that the judge weighs. stats/order says how each is measured."""

from __future__ import annotations

from amiss.checks.candidate import Clue, Topic


def _topic(name: str, *, own: str, against: str, around: str) -> Topic:
    """The stretch's own clues add suspicion. Its series' habits, other series and the table's size take it away."""
    families = {"stretch": own, "habit": against, "fellows": around, "chance": "looks rivals"}
    return Topic(
        name,
        {
            clue: Clue(1 if family == "stretch" else -1, family)
            for family, clues in families.items()
            for clue in clues.split()
        },
    )


STUCK = _topic(
    "stuck",
    own="length unexcused near outlasts strange leap catch_up crossed excess together",
    against="restful ties company recurs held slowing floor cycle round opening slow",
    around="shared",
)
COPIED = _topic(
    "copied",
    own="varied information seam apart",
    against="company periodic whole ties chance",
    around="bound touching elsewhere",
)
INTERPOLATED = _topic(
    "interpolated",
    own="length surprise overall rough corners finer together",
    against="sag common even flat company total",
    around="",
)
BLIP = _topic(
    "blip",
    own="bend seasonal overall excess unvisited returns zero negative glitchy unbound smooth towering",
    against="width open sloped wild rests bursts company crowd tail cycle scheduled short slow visited coarse"
    " jagged restless cliffs",
    around="shared",
)
REVISION = _topic(
    "revision",
    own="falls plunge counted fitful leap rare",
    against="restart drifting waited company cycle slow",
    around="shared",
)
SHIFT = _topic(
    "shift",
    own="clear sudden lasting ratio vast factor",
    against="still familiar restart gap company often cycle slow fades brief slight clearer gradual",
    around="shared",
)
LEVEL = _topic(
    "level",
    own="near far peaks novel abrupt at_once",
    against="smooth gap slow",
    around="shared",
)


def kind_of(topic: Topic) -> str:
    """A running total's revision is a blip, and a change of level in noise is a shift, but each has its own clues."""
    return {REVISION: "blip", LEVEL: "shift"}.get(topic, topic.name)
