"""Where frames come from: the simulated sensor, and the files of other programs."""
