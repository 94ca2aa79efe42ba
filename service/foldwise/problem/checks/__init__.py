"""What can be known to go wrong before any fit."""
