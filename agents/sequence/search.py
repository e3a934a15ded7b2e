"""The four steps of GPT-FT (Gao et al., 2025), with its own model or with MOAT's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from eafe.agents.base import Job, Log, State
from eafe.agents.reinforce import one_thread
from eafe.agents.sequence import records as files
from eafe.agents.sequence.collector import NONE, Collector
from eafe.agents.sequence.models import Gpt, Moat, Model
from eafe.agents.sequence.settings import SequenceSettings
from eafe.agents.sequence.space import Space
from eafe.agents.sets.kit import Columns, features_of
from eafe.agents.sets.search import SetSearch, parse_all
from eafe.errors import InputError

COLLECTING, TRAINING, DECODING = 1, 2, 3
STEPS = (0.1, 0.25, 0.5, 1.0) * 2
"""The ascents tried from each seed, as shares of the longest. Each is sampled twice."""
_ENDS = {COLLECTING: 0.5, TRAINING: 0.75}  # Of a time budget.
_BATCH, _BATCHES_PER_EPOCH, _SCORED_PER_EPOCH = 16, 8, 8
_PATIENCE = 10
_SPREAD = 3**-0.5  # Of the scores trained on, which run evenly from -1 to 1.


@dataclass
class _Place:
    """Where the search stands in its schedule."""

    stage: int = COLLECTING
    done: int = 0  # epochs of training, or rounds of decoding
    idle: int = 0  # epochs in which the collector tried for a new record in vain


class GptFt(SetSearch):
    """Collects records, embeds them, ascends from the best, and scores what is decoded.

    Attributes
    ----------
    records : Records
        Every set scored so far, collected or decoded.
    """

    model: Callable[[int, int], Model] = Gpt

    def __init__(self, job: Job, settings: SequenceSettings) -> None:
        self._collector = None if settings.collector == NONE else Collector(job, settings)
        super().__init__(job, settings, self._collector.kit if self._collector else None)
        self.settings, self._place = settings, _Place()
        self.space = Space(self.kit, self.model(settings.width, settings.depth))
        self.records: files.Records = {(): 0.0}
        self._average = self.space.network.snapshot()
        self._queue: list[Columns] = []
        self._path = settings.records and files.records_path(
            settings.records, settings.collector, job
        )
        if self._path:
            self._reuse(files.load_records(self._path))

    @property
    def stage(self) -> int:
        return self._place.stage

    @property
    def progress(self) -> float:
        settings, place = self.settings, self._place
        done, planned = {
            COLLECTING: (len(self.records) - 1, settings.n_records * self.stretch),
            TRAINING: (place.done, self._training_epochs),
            DECODING: (place.done - bool(self._queue) / 2, settings.rounds * self.stretch),
        }[place.stage]
        return (place.stage - 1 + min(done / max(planned, 1), 1)) / DECODING

    def epoch(self, time_used: float) -> Log:
        stage = self._place.stage
        with one_thread():
            if stage == DECODING:
                log = self._score_decoded() if self._queue else self._decode()
            else:
                log = (self._collect if stage == COLLECTING else self._train)(time_used)
        return log | {"charts/stage": stage, "charts/records": len(self.records) - 1}

    def decode(self) -> list[tuple[Columns, Columns]]:
        """Ascend from the best records by each step. Returns each seed with the set decoded."""
        settings, records, kit = self.settings, self.records, self.kit
        best = sorted(records, key=records.__getitem__, reverse=True)[: settings.seeds]
        steps = np.tile(STEPS, settings.seeds) * settings.ascent
        seeds = [best[i // len(STEPS) % len(best)] for i in range(len(steps))]
        sets = [self.space.grammar.decode(each) for each in self.space.decode(seeds, steps)]
        kit.board.counts["generated"] += len(sets)
        # The grammar cannot know that a formula nests too deeply, or is constant on these rows.
        return [
            (seed, kit.arrange(filter(kit.usable, each)))
            for seed, each in zip(seeds, sets)
            if not self.job.interrupted()
        ]

    def state(self) -> State:
        return super().state() | {
            "place": asdict(self._place),
            "records": files.as_lists(self.records),
            "queue": [list(each) for each in self._queue],
            "network": self.space.network.state(),
            "average": self._average,
            "collector": self._collector.state() if self._collector else None,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._place, self.records = _Place(**state["place"]), files.from_lists(state["records"])
        self._queue, self._average = [*map(parse_all, state["queue"])], state["average"]
        self.space.network.restore(state["network"])
        if self._collector:
            self._collector.restore(state["collector"])

    def _reuse(self, saved: files.Records) -> None:
        try:
            for features in saved:
                self.space.grammar.encode(features)
                if len(features) > self.kit.rules.max_accepted or features != features_of(features):
                    raise KeyError(", ".join(features))
        except KeyError as error:
            raise InputError(f"{self._path} has a record that does not fit: {error}.") from None
        self.records |= saved
        self.offer(self.best + max(self.records, key=self.records.__getitem__))

    def _record(self, sets: Sequence[Columns]) -> int:
        """Score the sets that are new, each beside all the given columns, and count them."""
        before = len(self.records)
        for features in (self.kit.arrange(features_of(each)) for each in sets):
            if features not in self.records and not self.job.interrupted():
                self.records[features] = self.offer(self.kit.board.columns + features)
        return len(self.records) - before

    def _collect(self, time_used: float) -> Log:
        place, collector, share = self._place, self._collector, time_used / _ENDS[COLLECTING]
        wanted = len(self.records) <= self.settings.n_records * self.stretch
        if collector and wanted and share < 1 and place.idle < _PATIENCE:
            sets, log = collector.collect(self.records, share)
            place.idle = 0 if self._record(sets) else place.idle + collector.is_trying
            return log
        if self._path:
            files.save_records(self.records, self._path)
        self._place = _Place(TRAINING)
        return {}

    @property
    def _training_epochs(self) -> int:
        examples = self.settings.passes * (len(self.records) - 1)
        return math.ceil(examples / (_BATCH * _BATCHES_PER_EPOCH))

    def _train(self, time_used: float) -> Log:
        settings, place, space, network = self.settings, self._place, self.space, self.space.network
        if place.done >= self._training_epochs or time_used >= _ENDS[TRAINING]:
            network.restore(network.state() | {"parameters": self._average})
            self._place = _Place(DECODING)
            return {}

        sets, scores = list(self.records), 2 * self._ranks() - 1
        mix, totals = network.tensor([settings.alpha, 1 - settings.alpha]), []
        for batch in self._batches(sets):
            losses = space.losses([sets[i] for i in batch], scores[batch])
            network.descend(losses @ mix, settings.learning_rate)
            totals.append(losses.tolist())
            if self.job.interrupted():
                break
        # Scores are noisy, and the mean of the later half's weights fits less of that noise.
        place.done += 1
        averaged = max(place.done - self._training_epochs // 2, 1)
        self._average = self._average + (network.snapshot() - self._average) / averaged
        text, score = np.mean(totals, axis=0).tolist()
        return {"losses/reconstruction": text, "losses/score": score}

    def _ranks(self) -> np.ndarray:
        """The records' ranks within (0, 1). Unlike gains, one very poor set flattens no others."""
        return pd.Series(self.records.values()).rank().to_numpy() / (len(self.records) + 1)

    def _batches(self, sets: Sequence[Columns]) -> np.ndarray:
        """One epoch's batches, as places in `sets`. Like lengths go together, to pad less."""
        rng = self.job.rng
        drawn = np.resize(rng.permutation(len(sets)), _BATCHES_PER_EPOCH * _BATCH)
        lengths = [len(self.space.grammar.encode(sets[i])) for i in drawn.tolist()]
        return rng.permutation(drawn[np.argsort(lengths, kind="stable")].reshape(-1, _BATCH))

    def _decode(self) -> Log:
        decoded = self.decode()
        # Reversed, so that a set which came from several seeds keeps the best of them.
        fresh = {each: seed for seed, each in reversed(decoded) if each not in self.records}
        sets, seeds = list(fresh), list(dict.fromkeys(fresh.values()))
        # A set shares what the model missed of its seed's score, as far as it shares its features.
        # Seeds have nearly the same rank, and normal scores set them apart again.
        actual = dict(zip(self.records, _SPREAD * ndtri(self._ranks())))
        missed = {x: actual[x] - y for x, y in zip(seeds, self.space.predict(seeds))}
        shared = [missed[b] * len({*a} & {*b}) / len({*a, *b}) for a, b in fresh.items()]
        order = np.argsort(-(self.space.predict(sets) + shared), kind="stable")
        self._queue = [sets[i] for i in order[: self.settings.seeds]]
        self._place.done += 1
        return {"charts/new_sets": len(fresh) / max(len(decoded), 1)}

    def _score_decoded(self) -> Log:
        self._record(self._queue[:_SCORED_PER_EPOCH])
        del self._queue[:_SCORED_PER_EPOCH]
        return {}


class MoatSearch(GptFt):
    """The same four steps with the LSTM encoder and decoder of MOAT (Wang et al., 2023)."""

    model = Moat
