"""The suites of `speed.py`. What each one times is a job in `sides`, in a process of its own."""
