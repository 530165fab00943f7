"""Trained models on new audio."""
