"""Other programs' files as frames: traces in text, NumPy or MATLAB files, and 3D images."""
