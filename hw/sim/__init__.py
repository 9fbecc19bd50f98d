"""A simulated sensor at signal level: rooms, people and ghosts, as tones for every pair.

Coordinates are the sensor's, in metres: x across, y up, z along the boresight.
"""
