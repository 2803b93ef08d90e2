"""Plans: what to do about each finding, written down so that it can be read, edited and repeated."""

from amiss.plans.entries import Entry, Valid
from amiss.plans.plan import Plan
from amiss.plans.proposal import propose, propose_entries
from amiss.plans.review import review

__all__ = ["Entry", "Plan", "Valid", "propose", "propose_entries", "review"]
