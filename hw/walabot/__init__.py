"""The Walabot Pro: the vendor's SDK, the device behind it, and checks of both."""
