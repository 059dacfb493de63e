"""Fits the Pyro module by SVI, and approximates the posterior around what it finds."""

from causalrec.bayes.backend import PyroBackend

__all__ = ["PyroBackend"]
