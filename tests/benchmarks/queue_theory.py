"""Exact results to check the simulators against."""

import numpy as np


def on_off_delay(load, on_ms, off_ms):
    """The exact mean delay of one On/Off source with exponential packets, from its matrix-geometric solution."""
    up = np.diag([load * (on_ms + off_ms) / on_ms, 0.0])
    within = np.array([[-1 / on_ms, 1 / on_ms], [1 / off_ms, -1 / off_ms]]) - up - np.eye(2)
    ratio, inverse = np.zeros((2, 2)), np.linalg.inv(within)
    for _ in range(5000):
        ratio = -(up + ratio @ ratio) @ inverse
    phases = np.array([on_ms, off_ms]) / (on_ms + off_ms)
    return (phases @ ratio @ np.linalg.inv(np.eye(2) - ratio)).sum() / load
