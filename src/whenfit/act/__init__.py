"""Trainers, the gate and the places where models are kept."""
