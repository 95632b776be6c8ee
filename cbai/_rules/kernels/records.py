"""What a per-sample run keeps, as arrays of records: points h, claims k, their terms and entries.

A claim's row of χ is a sum over its terms, χ_kh = Σ_q scale_q × price_h σ_h² u_qh². A rule chooses
the scales. How u is found depends on the design, so a run is an `OnBasis` or an `OnLargerDesign`.
"""

from typing import Any, Protocol

import numpy as np

# A run's status. The compiled loop takes the first two, and Python sees to what the others need.
READY, HAS_LEADERS, NEEDS_LEADERS, PAUSED, NEEDS_CHOICE, NEEDS_SAMPLE, STOPPED, CAPPED = range(8)
NO_POINT = -1  # in place of a point
NO_CLAIM = -1
GAP_FLOOR = 1e-6  # in standard deviations of one sample


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


INDEX = np.uint32  # Unsigned, which spares compiled code the check for negative indices.
HEAD = _record(
    threshold=int,
    level=float,  # log(1/δ) or, for the proven threshold, what one term's score must pass
    level_together=float,  # and what the sum of a claim's scores must
    parameters=int,  # D
    status=int,
    samples=int,  # t
    until=int,  # the t at which to pause
    next=int,  # the point to sample
    seed=int,
    new_leader=bool,
    first_claim=INDEX,  # the range of claims that the last sample touched
    end_claim=INDEX,
    blocker=int,  # the claim that last kept the run from stopping
    volumes_of=int,  # the claim whose volumes were measured last
    fewest=int,  # no point of the basis has fewer samples
    size=float,  # |Q|
    n_moved=int,  # how many points a step moves
)
POINT = _record(
    count=int,  # N
    inverse_count=float,
    received=int,  # N, and the samples that wait in its queue
    price=float,
    first_claim=INDEX,  # the range of claims that can use it
    end_claim=INDEX,
    mix=float,  # Σ_k λ_k χ_kh
    root=float,
    inverse_root=float,
    change=float,  # in mix, for a unit step; 0 between steps
    in_basis=bool,
    moving=bool,
    moved=INDEX,  # not of this point: the column lists the points that are moving
    ratio=float,  # ω, up to a factor
)
CLAIM = _record(
    evidence=float,  # Z; infinite if it has no terms, or needs no more samples
    threshold=float,  # as last reported
    stands=bool,  # whether the estimates still bear out the leader
    multiplier=float,  # λ
    first=INDEX,  # on a basis, the range of entries that hold its row of χ
    end=INDEX,
)
TERM = _record(
    used=bool,
    lead=bool,
    inclusive=bool,
    wins_ties=bool,  # whether a gap equal to the slack keeps the leader
    metric=INDEX,
    first=INDEX,  # on a basis, the range of its entries
    end=INDEX,
    offset=float,
    slack=float,  # a gap above this keeps the leader
    rounding=float,  # a gap within this is 0
    first_variance=float,  # of the gap, from one sample at each point; 0 if it has no noise
    cost=float,  # the same, from one unit of spend at each point
    square=float,  # Δ², floored; 0 if the gap is on the wrong side
    precision=float,  # of the gap, from the samples so far; kept up only while `square` is not 0
    evidence=float,
)
ENTRY = _record(point=INDEX, u=float, variance=float, chi=float)  # variance is σ² u²
# Covariates that follow each other and are in one block, with the ranges of what belongs to them.
STRETCH = _record(
    block=INDEX,
    first_pair=INDEX,
    end_pair=INDEX,
    first_point=INDEX,
    end_point=INDEX,
    first_claim=INDEX,
    end_claim=INDEX,
)
CONTRAST = _record(pair=INDEX, reference=INDEX, weight=float, reference_weight=float)


class Run(Protocol):
    """One run, as the rules see it. A batch is the same with a leading axis on all but `table`."""

    head: Any
    points: Any
    claims: Any
    terms: Any  # (claims, comparisons)
    entries: Any
    means: Any  # (points, metrics), each of the point's own samples
    queue: Any  # (points, depth, metrics): a point's sample number n waits at n % depth
    volumes: Any  # (comparisons, mixtures): those of one claim's terms
    table: Any  # the user's threshold, by t

    def arrays_of(self, r: int) -> tuple[Any, ...]:
        """Run r's fields, from a batch, but for `head`: compiled code cannot return a record."""

    def refit(self, h: int, values: np.ndarray) -> None:
        """Bring the estimates up to date with a new sample at point h."""

    def find_variances(self) -> None:
        """Get ready to `estimate` the terms of the claims that the last sample touched."""

    def estimate(self, k: int, c: int) -> tuple[float, float]:
        """The gap of claim k's term c, and its variance."""

    def spread(self, k: int, c: int) -> float:
        """The term's spread, as `stopping.py` defines it."""

    def find_volumes(self, k: int, c: int) -> None:
        """Write the term's volumes to `volumes[c]`."""

    def entries_of(self, k: int, c: int) -> tuple[int, int]:
        """The range of `entries` that holds the term's u, until this is next called."""

    def clear_row(self, k: int) -> None:
        """Make claim k's row of χ zero."""

    def scale_term(self, k: int, c: int, scale: float) -> None:
        """Add a term to its claim's row of χ. Terms come in order."""

    def find_mix(self) -> None:
        """Add Σ_k λ_k χ_kh to each point's mix."""

    def find_slopes(self) -> None:
        """Get ready to give slopes, once each point has its root."""

    def slope(self, k: int) -> float:
        """-2 ∂Q/∂λ_k = Σ_h χ_kh / sqrt(mix_h)."""

    def add_row(self, k: int, sign: float) -> None:
        """Add ±χ_k to the change in mix that a unit step would make."""


def move(run: Any, h: int, change: float) -> None:
    """Add to the change in point h's mix, and list the point as moving."""
    point = run.points[h]
    point.change += change
    if not point.moving:
        point.moving = True
        run.points[run.head.n_moved].moved = h
        run.head.n_moved += 1


def tolerance_scale(run: Run) -> float:
    """D/t. Every numerical tolerance shrinks with it, or the limit would only be near U*."""
    return run.head.parameters / run.head.samples


def draw(run: Run, n: int) -> int:
    """One of 0 to n - 1, by Park and Miller's generator: a run's stream must fit in its record."""
    run.head.seed = run.head.seed * 48_271 % 2_147_483_647
    return run.head.seed * n // 2_147_483_647
