"""Plans: what to do about each finding, written down so that it can be read, edited and repeated."""

from amiss.treatment.entries import Entry, Valid
from amiss.treatment.plan import Plan
from amiss.treatment.proposing import Piece, Pieces, pieces, propose, propose_entries
from amiss.treatment.reviewing import review

__all__ = ["Entry", "Piece", "Pieces", "Plan", "Valid", "pieces", "propose", "propose_entries", "review"]
