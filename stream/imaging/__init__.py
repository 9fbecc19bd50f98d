"""Tones → range FFT → background removal → angle transform → peak over range."""
