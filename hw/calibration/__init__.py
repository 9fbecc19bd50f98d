"""Measures a unit's calibration from a reflector at known places, and keeps it."""
