"""Offline work: data sets, training and metrics. The live path never imports it."""
