"""A log that no one process holds: cut into shards on disk, and shared among processes."""
