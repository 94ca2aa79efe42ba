"""One file for each noun. A command takes the parsed arguments, and prints its result."""
