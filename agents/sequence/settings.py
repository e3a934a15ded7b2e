"""Settings of GPT-FT and MOAT. Importing this is cheap, so that `--help` can."""

from dataclasses import dataclass

from eafe.agents.sets.settings import GRFG_OPERATORS, SetSettings, as_in_the_paper
from eafe.agents.settings import option


@dataclass(frozen=True)
class SequenceSettings(SetSettings):
    """The defaults are GPT-FT's in the default preset."""

    collector: str = option("grfg", "the method whose sets become the records, or none")
    max_steps: int = option(4, "steps per episode of a collector that has episodes", 1)
    n_records: int = option(96, "records to collect", 1)
    records: str | None = option(None, "a folder to save records in and to reuse them from")
    width: int = option(64, "the size of the sequence model's embeddings", 2)
    depth: int = option(1, "the sequence model's layers", 1)
    passes: int = option(20, "passes of training over the records", 0)
    learning_rate: float = option(0.003, "Adam's step size", 0)
    alpha: float = option(0.133, "the reconstruction's weight in the loss", 0, 1)
    seeds: int = option(42, "top records to ascend from, and decoded sets to score per round", 1)
    ascent: float = option(1.0, "the longest ascent, in lengths of an embedding; 0 for none", 0)
    rounds: int = option(1, "times that ascent, decoding and scoring are run", 1)


GPT_FT_PAPER = SequenceSettings(
    **as_in_the_paper((*GRFG_OPERATORS, "cube"), max_accepted=16), max_steps=10, n_records=512
)
MOAT_ALPHA = 0.95
