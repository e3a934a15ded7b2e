"""Search in the embedding space of a sequence model: GPT-FT, and MOAT as its comparison."""
