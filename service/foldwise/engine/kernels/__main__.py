"""Compiles the kernel that is named on the command line, at the lowest priority."""

import os
import sys

from foldwise.engine.kernels.loading import KERNELS

if __name__ == "__main__":
    os.nice(19)
    KERNELS[sys.argv[1]].compile()
