"""Serves engines over the Open Inference Protocol, on Ray Serve."""
