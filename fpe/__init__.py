"""Feature pre-evaluation: a cheap, pre-trained guess at whether a feature will help."""

from eafe.fpe.minhash import HASHES, WeightedMinHash
from eafe.fpe.model import FPE, load_fpe
from eafe.fpe.profile import Profiler

__all__ = ["FPE", "HASHES", "Profiler", "WeightedMinHash", "load_fpe"]
