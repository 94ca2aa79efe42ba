"""What the fork server imports, so that each worker starts with it. Nothing else imports this."""

import gc
from importlib import import_module

gc.disable()  # imports make many objects and little garbage, so collections only slow them
try:
    for name in ("foldwise.workers.worker", "foldwise.jobs.tasks"):
        import_module(name)
finally:
    gc.freeze()
    gc.enable()
