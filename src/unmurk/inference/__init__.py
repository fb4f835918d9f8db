"""Restoring images and video with trained weights."""

MODES = ("auto", "whole", "local", "tiled", "patches", "reduced", "toned")
