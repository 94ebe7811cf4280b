"""The state of the limits in this process. Counts run from its start."""

from dataclasses import dataclass, field

from tidegate import _process


@dataclass(frozen=True, slots=True)
class HotSpot:
    """A key or a prefix that the store throttles apart from the rest."""

    name: str
    is_prefix: bool
    rate: float | None
    queued: int
    attempts: int
    throttles: int


@dataclass(frozen=True, slots=True)
class LimitMetrics:
    """One class of requests to one bucket, or the calls through one gate."""

    endpoint: str
    bucket: str
    request_class: str
    """One of "read", "write", "delete" and "list"."""
    gate: str
    """A gate's name. Its endpoint, bucket and class are empty."""
    rate: float | None
    """Requests a second allowed now; None while nothing is paced."""
    queued: int
    in_flight: int
    attempts: int
    retries: int
    throttles: int
    errors: int
    wait: float
    """Seconds in the queue, summed over the attempts."""
    latency: float
    """Seconds in flight, summed over the attempts."""
    hot: list[HotSpot]
    cause: str
    """Of the throttles: "none", "limit", "stray_errors" or "neighbour"."""
    hedges: int
    """Attempts sent beside a read that was late."""
    hedges_won: int
    """Those that were answered first."""


@dataclass(frozen=True, slots=True)
class Metrics:
    limits: list[LimitMetrics]
    prometheus_text: str = field(repr=False)


def metrics() -> Metrics:
    """Gives the rate, queue and counts of each limit that this process has used."""
    limits, text = _process.current.client().metrics()
    return Metrics(
        [
            LimitMetrics(*limit, [HotSpot(*spot) for spot in hot], *rest)
            for limit, hot, rest in limits
        ],
        text,
    )
