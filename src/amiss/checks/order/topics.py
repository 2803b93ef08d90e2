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
    own="length surprise unexcused near beyond lively leap catch_up crossed excess together",
    against="restful eventful company tail recurs held slowing limit floor cycle round opening slow",
    around="shared",
)
COPIED = _topic(
    "copied",
    own="length information seam apart aligned",
    against="company whole slow",
    around="bound touching elsewhere",
)
INTERPOLATED = _topic(
    "interpolated",
    own="length surprise overall rough corners finer together",
    against="sag common still even company cycle total slow",
    around="",
)
BLIP = _topic(
    "blip",
    own="height kink calm seasonal rare relative excess lone island outside unvisited returns zero falls plunge"
    "  glitchy unbound",
    against="width open restart steady wild volatile rests spiky bursts company crowd tail cycle short slow",
    around="shared echoed",
)
SHIFT = _topic(
    "shift",
    own="clear height rare sudden relative lasting distinct ratio vast factor lone",
    against="still idle familiar gap company often cycle total slow",
    around="shared echoed",
)
