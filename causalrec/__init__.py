"""A compiler from causal graphs to debiased recommenders."""
