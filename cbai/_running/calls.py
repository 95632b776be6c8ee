"""The user's simulator as a source of samples: one by one, or a round in pieces."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cbai._model.model import Samples
from cbai._results.reasons import rule_on_arms
from cbai._running.loop import in_order
from cbai._running.sampler import PairCalls, Sampler
from cbai._study.saved_file import write_study
from cbai._study.state import State

_SECONDS_BETWEEN_SAVES = 30
_LARGEST_PIECE = 65_536

Piece = tuple[int, int, int]  # a pair, the number of its first sample in the round, and how many


class OneByOne:
    """For a per-sample rule, from one stream."""

    def __init__(
        self, sampler: Sampler, rng: np.random.Generator, executor: Executor | None, bar: Any
    ) -> None:
        self.sampler = sampler
        self.rng = rng
        self.executor = executor
        self.bar = bar

    def __call__(self, plan: np.ndarray) -> Generator[Samples, None, None]:
        pair = int(plan.argmax())
        job = (self.sampler.calls_of(pair), 1, self.rng)  # the arguments of `draw`
        [(_, drawn)] = in_order(self.executor, PairCalls.draw, [job])
        self.rng = drawn.rng
        yield self.sampler.accept(pair, drawn)
        self.bar.update()


class InPieces:
    """For rounds. The pieces depend on the plan alone, and each has a stream of its own."""

    def __init__(
        self,
        sampler: Sampler,
        state: State,
        executor: Executor | None,
        checkpoint: Path | None,
        bar: Any,
    ) -> None:
        self.sampler = sampler
        self.state = state
        self.executor = executor
        self.checkpoint = checkpoint
        self.bar = bar
        self.saved_at = 0.0
        self.missing = dict.fromkeys(state.missing)
        sampler.settled = state.rounds.seen_values()
        bar.update(int(state.rounds.counts().sum()))

    def __call__(self, plan: np.ndarray) -> Generator[Samples, None, None]:
        pieces = self._pieces(plan[0])
        self.missing = dict.fromkeys(pieces)
        self.save()
        self._show_open_arms()
        round_number = len(self.state.rounds.ledger.rounds)
        jobs = (self._job(round_number, piece) for piece in pieces)
        with closing(in_order(self.executor, PairCalls.draw_piece, jobs)) as results:
            for at, drawn in results:
                pair, first, n = pieces[at]
                yield self.sampler.accept(pair, drawn, first)
                del self.missing[pieces[at]]
                self.bar.update(n)
                if time.monotonic() > self.saved_at + _SECONDS_BETWEEN_SAVES:
                    self.save()

    def _job(self, round_number: int, piece: Piece) -> tuple[Any, ...]:
        """The arguments of `PairCalls.draw_piece`."""
        pair, first, n = piece
        model = self.state.rounds.model
        # A covariate's paired arms share a stream. Otherwise it goes by the pair's id, which stays
        # the same when arms are added.
        owner = pair // len(model.arms) if model.paired else self.state.pair_ids[pair]
        key = (round_number, int(owner), first)
        return self.sampler.calls_of(pair), n, self.state.seed, key, model.paired

    def _show_open_arms(self) -> None:
        if self.bar.disable:
            return
        rounds = self.state.rounds
        status = rule_on_arms(rounds.verdict()).status.ravel()[rounds.model.offered]
        n_open = np.count_nonzero(status == "open")
        self.bar.set_postfix_str(f"{n_open:,} of {len(status):,} arms still open", refresh=False)

    def save(self) -> None:
        if self.checkpoint is not None:
            self.state = write_study(self.checkpoint, self.current())
        self.saved_at = time.monotonic()

    def current(self) -> State:
        return self.state._replace(missing=tuple(self.missing), lasting_reasons=self.sampler.doubts)

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Save at the end, also after an error or Ctrl-C, which a failed save must not hide."""
        try:
            yield
        except BaseException as error:
            try:
                self.save()
            except (OSError, ValueError) as failure:
                error.add_note(f"The checkpoint could not be saved: {failure}")
            raise
        self.save()

    def _pieces(self, owed: np.ndarray) -> list[Piece]:
        """What is `owed`, cut into calls. A resumed round goes on with the pieces that it lacks."""
        listed = np.zeros_like(owed)
        for pair, _, n in self.missing:
            listed[pair] += n
        if np.array_equal(listed, owed):
            return list(self.missing)

        # If the list does not add up, rows were told by hand. No used stream may then come again,
        # so the samples are numbered from past the end of the plan.
        planned = self.state.rounds.planned
        shift = int(planned.max()) if self.missing else 0
        size = self._piece_size(int(planned.sum()))
        pieces = []
        for pair in np.flatnonzero(owed).tolist():
            told = int(planned[pair] - owed[pair])
            for first, end in pairwise(self._cuts(pair, told, size)):
                pieces.append((pair, shift + first, end - first))
        return pieces

    def _piece_size(self, round_size: int) -> int:
        """Enough pieces to keep workers busy, but none so small that its call costs most."""
        if self.sampler.vectorized:
            return min(max(round_size // 8, 256), _LARGEST_PIECE)
        return min(max(round_size // 64, 4), _LARGEST_PIECE)

    def _cuts(self, pair: int, told: int, size: int) -> list[int]:
        """The sample numbers at which a pair's pieces begin and end."""
        rounds = self.state.rounds
        end = int(rounds.planned[pair])
        cuts = set(range(told, end, size))
        cuts.add(end)
        if rounds.model.paired:  # Arms that share a stream must be called with the same n.
            covariate = pair // len(rounds.model.arms)
            others_ends = rounds.planned.reshape(rounds.model.shape)[covariate].tolist()
            cuts.update(n for n in others_ends if told < n < end)
        return sorted(cuts)
