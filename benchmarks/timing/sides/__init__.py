"""The timed programs. Those of peers run in other environments, and import no causalrec."""
