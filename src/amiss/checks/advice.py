"""The advice that goes with a cause, whatever the kind of finding."""

FIX_THE_SOURCE = "and fix the process that wrote it"
FLAG_ONLY = f"flag these rows rather than blank them, since a few may be honest, {FIX_THE_SOURCE}"
TOLERATE = (
    "check the source; if that cannot settle it, use the median and IQR, absolute error, robust regression or a log "
    "transform, knowing that these no longer estimate the mean or the total"
)


def treat_as_missing(what: str) -> str:
    return f"treat {what} as missing, {FIX_THE_SOURCE}"
