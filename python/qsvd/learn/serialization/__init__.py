"""The model file: its container, and the migrations between its format versions."""
