"""Every kind of finding. A new kind is one module, and one line here."""

from __future__ import annotations

from amiss.checks import cap, coarse_date, duplicate, extreme, heaping, mixture, spike, unit_slip
from amiss.checks.combination import kind as combination
from amiss.checks.kind import Kind, over_all
from amiss.checks.order.kinds import ORDER_KINDS
from amiss.checks.placeholder import kind as placeholder

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        placeholder.KIND,
        coarse_date.KIND,
        cap.KIND,
        spike.KIND,
        *ORDER_KINDS,
        unit_slip.KIND,
        extreme.KIND,
        mixture.KIND,
        heaping.KIND,
        combination.KIND,
        duplicate.KIND,
        # Only a plan can say what is allowed, so its review and `check` report these.
        Kind(name="out-of-range", finds="values that a plan does not allow", propose={}, scope=over_all, urgency=3),
    )
}
