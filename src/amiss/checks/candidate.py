"""What a check proposes: a possible finding, with measurements and no verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from amiss.findings import Finding
from amiss.immutable import immutable


@immutable
class Clue:
    """One measurement that the judge may weigh.

    `sign` is 1 if more of it can only add suspicion and -1 if it can only take some away; no fit may reverse that.
    `family` groups the clues that are left out together to measure their worth.
    """

    sign: Literal[-1, 1]
    family: str


@immutable(eq=False)
class Topic:
    """One question for the judge, such as "is this 0 false?". Its weights are in `weights/NAME.json`."""

    name: str
    clues: Mapping[str, Clue]

    @classmethod
    def of(cls, name: str, **families: str) -> Topic:
        """Declare each family's clues by their signs and names.

        >>> Topic.of("example", gap="+leap -heavy_tailed").clues["heavy_tailed"]
        Clue(sign=-1, family='gap')
        """
        signed = ((family, word) for family, words in families.items() for word in words.split())
        return cls(name, {word[1:]: Clue(-1 if word[0] == "-" else 1, family) for family, word in signed})


@immutable(kw_only=True, eq=False)
class Candidate:
    """A possible finding.

    Attributes
    ----------
    finding
        What to report if the judge believes it. The judge sets the level, the confidence and `blankable`.
    topic
        None for what is declared or only described: that finding stands as it is.
    evidence
        A figure for each of the topic's clues. One that is left out counts as 0.
    reasons
        For some clues, a clause in this candidate's own figures. Those that weighed most end the message.
    question
        What to ask the table's owner if the judge is unsure. Yes must mean that the values are real.
    honest_reading
        Whether the values could mean something real, as a word, a refund or a 0 for "none" can.
        Then no confidence is enough to blank them.
    declared
        The plan says that the column cannot hold these values, so there is nothing to weigh.
    otherwise
        The note to make if the judge does not believe it.
    """

    finding: Finding
    topic: Topic | None = None
    evidence: Mapping[str, float] = field(default_factory=dict)
    reasons: Mapping[str, str] = field(default_factory=dict)
    question: str | None = None
    honest_reading: bool = True
    declared: bool = False
    otherwise: Finding | None = None
