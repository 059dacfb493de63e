"""The run folder: a fitted model on disk."""

from causalrec.runs.folder import check_destination, files_of, load_fit, save_fit

__all__ = ["check_destination", "files_of", "load_fit", "save_fit"]
