"""The Python interface. Heavy libraries load only when a call needs them."""
