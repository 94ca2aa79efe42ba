"""Makes the fits of `tests.jobs.slow` take their time asleep, in forked processes.

They then last as long on any processor, and leave the cores to the other tests.
"""

import os
import time

from sklearn.neural_network import MLPClassifier

SECONDS_PER_EPOCH = 0.01
_PATIENT_EPOCHS = 10**6
AWAKE = {"PATIENT_FITS_SLEEP": "no"}  # variables for a server that must finish long fits


def sleep_after_patient_epochs():
    """A network that waits a million epochs for an improvement sleeps after each."""
    end_epoch = MLPClassifier._update_no_improvement_count

    def sleeping(self, *arguments):
        is_patient = self.n_iter_no_change >= _PATIENT_EPOCHS and not self.shuffle
        if is_patient and os.environ.get("PATIENT_FITS_SLEEP") != "no":
            time.sleep(SECONDS_PER_EPOCH)
        return end_epoch(self, *arguments)

    MLPClassifier._update_no_improvement_count = sleeping
