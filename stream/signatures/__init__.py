"""Doppler-time spectrograms and high-resolution range profiles: equations 25 and 26."""
