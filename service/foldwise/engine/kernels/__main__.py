"""Compiles the kernel named on the command line, for the `KernelLoader` that started it."""

import sys

from foldwise.engine.kernels.loading import KERNELS

if __name__ == "__main__":
    KERNELS[sys.argv[1]].compile(locked=True)
