"""The StackedSDAE at run time: its model file, its forward product and the denoiser."""
