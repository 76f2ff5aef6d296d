"""Every worker of a local Ray imports this before anything else of ours, and before Tune or torch."""

import gc

# Imports make millions of lasting objects. By default, a fifth of their time goes on searching those for garbage.
gc.set_threshold(50_000)
