"""Every worker of a local Ray imports this before anything else of ours, and before Tune or torch."""

import gc
import os

# Imports make millions of lasting objects. By default, a fifth of their time goes on searching those for garbage.
gc.set_threshold(50_000)

# Only Ray's own processes need their private HOME, and this one has read its token from there. Credentials, and the
# programs that fetch them, are under the user's.
if home := os.environ.get("ROBUST_SWEEP_HOME"):
    os.environ["HOME"] = home
