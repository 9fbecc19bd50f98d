"""Echoes of people among walls, from full-wave fields: the paper's section III.

The floor is the x–z plane and y is up, in metres. The electric field is vertical.
"""
