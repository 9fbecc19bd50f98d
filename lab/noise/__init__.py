"""A site's own noise: found in idle periods, modelled, and added to simulated people.

The method is that of Tang et al., Learning from Natural Noise to Denoise Micro-Doppler Spectrogram.
"""
