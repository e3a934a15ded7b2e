"""Any method as a source of sets to record."""

from dataclasses import replace

from eafe.agents.base import Job, Log, State
from eafe.agents.methods import METHODS
from eafe.agents.sequence.records import Records
from eafe.agents.sequence.settings import SequenceSettings
from eafe.agents.sets.kit import Columns, Kit
from eafe.agents.sets.search import SetSearch
from eafe.agents.sets.settings import GrfgSettings
from eafe.data.columns import unknown_name

NONE = "none"
_MIXES_PER_EPOCH = 8


class Collector:
    """Runs a method under the job's rules. Once that ends, it mixes the features found at random.

    A method that scores whole sets gives every one of them. Any other gives its proposals.
    """

    def __init__(self, job: Job, settings: SequenceSettings) -> None:
        name = settings.collector
        usable = [key for key, x in METHODS.items() if not isinstance(x.default, SequenceSettings)]
        if name not in usable:
            raise unknown_name("collector", name, [*usable, NONE])
        method, own = METHODS[name].load(), METHODS[name].default
        if isinstance(own, GrfgSettings):  # The others read this from the rules.
            own = replace(own, max_steps=settings.max_steps)
        # Told that it is timed, a search of sets goes on for as long as it is asked to.
        by_sets = isinstance(method, type) and issubclass(method, SetSearch)
        self._search = method(replace(job, timed=by_sets), own)
        self.kit = self._search.kit if isinstance(self._search, SetSearch) else Kit(job)

    def collect(self, records: Records, time_used: float) -> tuple[list[Columns], Log]:
        """One epoch's sets, and the method's losses."""
        search, rng = self._search, self.kit.job.rng
        if search.progress < 1:
            log = search.advance(time_used)
            sets = search.tried if isinstance(search, SetSearch) else [search.proposal().features]
            return sets, {tag: x for tag, x in log.items() if tag.startswith("losses/")}
        found = list(dict.fromkeys(feature for each in records for feature in each))
        most = min(len(found), self.kit.rules.max_accepted)
        sizes = rng.integers(min(1, most), most + 1, _MIXES_PER_EPOCH)
        return [tuple(found[i] for i in rng.permutation(len(found))[:size]) for size in sizes], {}

    @property
    def is_trying(self) -> bool:
        """Whether the last epoch's sets were meant to be new. A proposal may well stay the same."""
        search = self._search
        return search.progress >= 1 or (isinstance(search, SetSearch) and bool(search.tried))

    def state(self) -> State:
        return self._search.state()

    def restore(self, state: State) -> None:
        self._search.restore(state)
