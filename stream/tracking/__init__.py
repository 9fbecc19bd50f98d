"""Follows people on the floor plane, from the imager's detections."""
