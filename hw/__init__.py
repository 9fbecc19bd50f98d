"""Where frames come from: the Walabot, the simulated sensor, and the files of other programs."""
