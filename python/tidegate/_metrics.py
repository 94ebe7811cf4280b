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
    latency_p50: float | None
    """The median of the seconds in flight, within 7%; None until an attempt has ended."""
    latency_p90: float | None
    latency_p99: float | None
    served: int
    """Attempts that got a final answer, even one such as "not found"."""
    bytes: int
    """Of bodies sent and objects received, retries included."""
    awaiting_credentials: int
    """Attempts in flight that cannot be sent yet."""
    capped: bool
    """Whether max_concurrency, max_bytes_per_second or aimd_max_rate holds requests back now."""


@dataclass(frozen=True, slots=True)
class CommitMetrics:
    """The appends to one table's log, and how contended it is."""

    table: str
    commits: int
    """Versions that this process has written."""
    appends: int
    """In those versions. Several may share one."""
    lost_races: int
    """Tries at a version that another writer took or held."""
    backoff: float
    """Seconds for which appends were held back, after a race or to leave a version to others."""


@dataclass(frozen=True, slots=True)
class Metrics:
    limits: list[LimitMetrics]
    prometheus_text: str = field(repr=False)
    tables: list[CommitMetrics] = field(default_factory=list)


def metrics() -> Metrics:
    """Gives the rate, queue and counts of each limit that this process has used."""
    limits, text, tables = _process.current.client().metrics()
    return Metrics(
        [
            LimitMetrics(*limit, [HotSpot(*spot) for spot in hot], *rest)
            for limit, hot, rest in limits
        ],
        text,
        [CommitMetrics(*table) for table in tables],
    )
