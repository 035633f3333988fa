"""Coordinates: whether they are places on the globe, and the delay of light between them."""

import numpy as np

from optnet import FloatArray

from .problem import Links

EARTH_RADIUS_KM = 6371.0
FIBRE_KM_PER_MS = 200.0


def look_geographic(coordinates: FloatArray) -> bool:
    """For formats that do not say. A drawing has whole numbers, or numbers beyond the range of degrees."""
    known = coordinates[~np.isnan(coordinates).any(axis=1)]
    return bool(within_degrees(known) and (known != known.round()).any())


def within_degrees(coordinates: FloatArray) -> bool:
    return not (np.abs(coordinates) > (180, 90)).any()


def among_neighbours(places: FloatArray, links: Links) -> FloatArray:
    """Each node without a place, at the mean of its neighbours nearer to a placed node. NaN where there is none."""
    places = places.copy()
    if not np.isnan(places).any():
        return places
    pairs = np.unique([links.source * len(places) + links.target, links.target * len(places) + links.source])
    here, there = np.divmod(pairs, len(places))
    while True:
        missing = np.isnan(places.sum(axis=1))
        frontier = missing[here] & ~missing[there]
        if not frontier.any():
            return places
        counts = np.bincount(here[frontier], minlength=len(places))
        sums = np.zeros_like(places)
        np.add.at(sums, here[frontier], places[there[frontier]])
        places[counts > 0] = sums[counts > 0] / counts[counts > 0, None]


def fibre_delay_ms(coordinates: FloatArray, links: Links) -> FloatArray:
    """The delay along each link's great circle."""
    longitude, latitude = np.radians(coordinates).T
    # Averaging unit vectors, unlike degrees, is right across the date line.
    points = np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
    points = among_neighbours(points, links)
    start, end = points[links.source], points[links.target]
    angle = np.arctan2(np.linalg.norm(np.cross(start, end), axis=1), (start * end).sum(axis=1))
    return np.asarray(np.nan_to_num(angle) * EARTH_RADIUS_KM / FIBRE_KM_PER_MS)
